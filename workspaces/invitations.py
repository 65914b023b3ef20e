"""Single-use links that make an account. They need no mail server."""

from __future__ import annotations

from datetime import timedelta

from django.utils import timezone

from changelog.log import record
from core import links
from core.changes import change
from core.refusal import NotFound
from core.text import clean_name
from core.tokens import digest, new_token
from workspaces.access import Action, require
from workspaces.models import Invitation, Membership, User, Workspace
from workspaces.people import admit, new_person

LIFETIME = timedelta(days=7)


@change()
def first_operator_link() -> str | None:
    """A new link each time, for as long as the Hub has no operator."""
    if _has_operator():
        return None
    default = Workspace.objects.filter(name="default").first()
    return _link(Invitation(as_operator=True, workspace=default, as_maintainer=True, note="the first operator"))


@change()
def invite(
    note: str,
    *,
    workspace: Workspace | None = None,
    as_maintainer: bool = False,
    as_operator: bool = False,
    actor: User,
) -> str:
    """Returns the link, which is not stored. The note says who it is for."""
    require(actor, Action.MANAGE_PEOPLE)
    note = clean_name(note, "Who it is for", field="note")
    record(f"invited {note}{' as an operator' if as_operator else ''}", actor=actor)
    roles = {"as_maintainer": as_maintainer, "as_operator": as_operator}
    return _link(Invitation(invited_by=actor, note=note, workspace=workspace, **roles))


@change()
def withdraw(invitation: Invitation, *, actor: User) -> None:
    require(actor, Action.MANAGE_PEOPLE)
    record(f"withdrew the invitation of {invitation}", actor=actor)
    invitation.delete()


def open_invitation(token: str) -> Invitation:
    invitation = Invitation.objects.filter(digest=digest(token), expires_at__gt=timezone.now()).first()
    if invitation is None or (invitation.invited_by_id is None and _has_operator()):
        raise NotFound("This link has been used or has expired. Sign in, or ask an operator for a new one.")
    return invitation


def accept(token: str, username: str, password: str) -> User:
    user = new_person(username, password, is_operator=open_invitation(token).as_operator)
    with change():
        invitation = open_invitation(token)
        admit(user, admitted_by=invitation.invited_by or user)
        if workspace := invitation.workspace:
            Membership.objects.create(workspace=workspace, user=user, is_maintainer=invitation.as_maintainer)
            record(f"joined {workspace}", actor=user, workspace=workspace)
        invitation.delete()
    return user


def _has_operator() -> bool:
    return User.objects.filter(is_operator=True, is_active=True).exists()


def _link(invitation: Invitation) -> str:
    token = new_token("hubi")
    invitation.digest, invitation.expires_at = digest(token), timezone.now() + LIFETIME
    invitation.save()
    return links.invitation(token)
