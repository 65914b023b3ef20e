"""Accounts."""

from __future__ import annotations

import re
from collections.abc import Iterable

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.utils import timezone

from changelog.log import record
from core.changes import change, expire
from core.jobs import enqueue
from core.refusal import Conflict, Refusal
from core.text import quoted_line
from workspaces.access import Action, require
from workspaces.models import User

_USER_NAME = re.compile(r"[a-z0-9][a-z0-9_.@+-]{0,149}")


def clean_user_name(text: str) -> str:
    name = text.strip().lower()
    if not _USER_NAME.fullmatch(name):
        raise Refusal("A user name is 1 to 150 letters, digits or _ . @ + -, such as ada.", field="username")
    return name


def people_named(names: Iterable[str], *, field: str = "members") -> set[User]:
    wanted = {quoted_line(name.strip().lower()) for name in names}
    found = set(User.objects.filter(username__in=wanted))
    if missing := sorted(wanted - {user.username for user in found}):
        raise Refusal(*(f"Nobody here is called {name}: an operator can invite them." for name in missing), field=field)
    return found


def has_operator() -> bool:
    return User.objects.filter(is_active=True, is_operator=True).exists()


def new_person(username: str, password: str | None = None, *, is_operator: bool = False) -> User:
    """Not saved yet: hashing a password is slow, so it happens outside the change."""
    user = User(username=clean_user_name(username), is_operator=is_operator)
    choose_password(user, password)
    return user


def choose_password(user: User, password: str | None) -> None:
    """Saves nothing. Once saved it signs them out everywhere, even with None, which leaves them no password."""
    if password is not None:
        if not settings.HUB_PASSWORDS:
            raise Refusal("Passwords are turned off on this Hub.", field="password")
        try:
            validate_password(password, user)
        except ValidationError as error:
            raise Refusal(*error.messages, field="password") from None
    user.set_password(password)


def refuse_taken_name(username: str) -> None:
    if User.objects.filter(username=username).exists():
        raise Conflict(f"The user name {username} is taken.", field="username")


@change()
def admit(user: User, *, admitted_by: object) -> User:
    """Saves a new person. The caller has checked the right to."""
    refuse_taken_name(user.username)
    user.save()
    record(f"added {user}{' as an operator' if user.is_operator else ''}", actor=admitted_by)
    return user


def add_person(username: str, password: str | None, *, is_operator: bool = False, actor: User) -> User:
    require(actor, Action.MANAGE_PEOPLE)
    return admit(new_person(username, password, is_operator=is_operator), admitted_by=actor)


@change()
def change_person(user: User, *, is_active: bool | None = None, is_operator: bool | None = None, actor: User) -> None:
    require(actor, Action.MANAGE_PEOPLE)
    user.refresh_from_db()
    said = []
    if is_operator not in (None, user.is_operator):
        user.is_operator = not user.is_operator
        said.append(f"made {user} an operator" if user.is_operator else f"took the operator role from {user}")
    if is_active not in (None, user.is_active):
        user.is_active = not user.is_active
        said.append(f"{'reactivated' if user.is_active else 'deactivated'} {user}")
    if not said:
        return
    user.save()
    if not has_operator():
        raise Refusal("The Hub needs an active operator: make someone else one first.")
    if not user.is_active:
        user.api_tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
        user.reset_links.all().delete()
    if not (user.is_active and user.is_operator):
        user.invitations.all().delete()
    for text in said:
        record(text, actor=actor)
    access_withdrawn(user)


def set_password(user: User, password: str, *, actor: User) -> None:
    require(actor, Action.MANAGE_PEOPLE)
    choose_password(user, password)
    with change():
        user.save(update_fields=["password"])
        record(f"set the password of {user}", actor=actor)


def access_withdrawn(user: User) -> None:
    """The Gateway refuses them at once. The jobs then end for good what they may no longer hold."""
    expire(user.cache_subject)
    enqueue("sessions.end_unauthorized", user_id=user.pk)
    enqueue("installations.disconnect_unauthorized", user_id=user.pk)
