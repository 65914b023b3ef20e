"""Invitations and reset links: single-use links that need no mail server."""

from __future__ import annotations

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from changelog.log import record
from core import links
from core.changes import change
from core.tokens import digest, new_token
from formats.refusal import Conflict, NotFound, Refusal
from formats.text import clean_name
from workspaces.models import Invitation, Membership, User, Workspace
from workspaces.people.access_removal import link_name, withdraw_links
from workspaces.people.accounts import choose_password, has_operator, new_person, save_new_person
from workspaces.permissions import Action, require
from workspaces.sign_in import Identity, forget_identities, link_identity

LIFETIME = timedelta(days=7)
RESET_LIFETIME = timedelta(hours=24)


@change()
def first_operator_link() -> str | None:
    """Makes a new link for the first operator, or returns None if the Hub has an operator."""
    if has_operator():
        return None
    record("made a link for the first operator")
    default = Workspace.objects.filter(name="default").first()
    return _save_link(Invitation(as_operator=True, workspace=default, as_maintainer=True, note="the first operator"))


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
    if as_maintainer and workspace is None:
        raise Refusal("Name the Workspace that they are to maintain.", field="workspace")
    role = f" to {_describe_role(workspace, as_maintainer)}" if workspace else ""
    operator = f"{', and' if workspace else ''} as an operator" if as_operator else ""
    record(f"invited {note}{role}{operator}", actor=actor)
    roles = {"as_maintainer": as_maintainer, "as_operator": as_operator}
    return _save_link(Invitation(invited_by=actor, note=note, workspace=workspace, **roles))


@change()
def reset_link(person: User, *, actor: User | str) -> str:
    """Makes a reset link and withdraws earlier ones. A `str` actor is a local command, and needs no right."""
    operator = actor if isinstance(actor, User) else None
    if operator:
        require(operator, Action.MANAGE_PEOPLE)
    if not User.objects.filter(pk=person.pk, is_active=True).exists():
        raise Refusal(f"{person} is deactivated: reactivate them first.")
    withdraw_links(person.reset_links.all())
    record(f"made a reset link for {person}", actor=actor)
    return _save_link(
        Invitation(invited_by=operator, person=person, note=f"{person} (reset link)"[:80]), RESET_LIFETIME
    )


@change()
def withdraw(invitation: Invitation, *, actor: User) -> None:
    require(actor, Action.MANAGE_PEOPLE)
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise Conflict(f"The link for {invitation} has just been used or withdrawn.")
    record(f"withdrew {link_name(invitation)}", actor=actor)


def pending_invitations(workspace: Workspace) -> QuerySet[Invitation]:
    """The unused invitations to a Workspace, newest first, without the first operator's link."""
    pending = workspace.invitation_set.filter(expires_at__gt=timezone.now()).exclude(invited_by=None)
    return pending.select_related("invited_by").order_by("-expires_at")


def open_invitation(token: str) -> Invitation:
    return unused_invitation(digest(token))


def unused_invitation(token_digest: str) -> Invitation:
    invitation = Invitation.objects.filter(digest=token_digest, expires_at__gt=timezone.now()).first()
    if invitation is None or (not (invitation.invited_by_id or invitation.person_id) and has_operator()):
        raise NotFound("This link has been used or has expired. Sign in, or ask an operator for a new one.")
    return invitation


def accept(invitation: Invitation, username: str, way_in: str | Identity) -> User:
    """Uses a link. After a reset, `way_in` (a password or a provider account) is the person's only way in."""
    user = invitation.person or new_person(username, is_operator=invitation.as_operator)
    choose_password(user, way_in if isinstance(way_in, str) else None)
    with change():
        invitation = unused_invitation(invitation.digest)
        invitation.delete()
        if invitation.person:
            user.save(update_fields=["password"])
            forget_identities(user)
            chosen = "a new password" if isinstance(way_in, str) else "to sign in at the provider alone"
            record(f"used a reset link, and chose {chosen}", actor=user)
        else:
            save_new_person(user, admitted_by=invitation.invited_by or user)
        if isinstance(way_in, Identity):
            link_identity(user, way_in)
        if workspace := invitation.workspace:
            Membership.objects.create(workspace=workspace, user=user, is_maintainer=invitation.as_maintainer)
            record(f"joined {_describe_role(workspace, invitation.as_maintainer)}", actor=user, workspace=workspace)
    return user


def _describe_role(workspace: Workspace, as_maintainer: bool) -> str:
    return f"{workspace} as a {'maintainer' if as_maintainer else 'member'}"


def _save_link(invitation: Invitation, lifetime: timedelta = LIFETIME) -> str:
    token = new_token("hubi")
    invitation.digest, invitation.expires_at = digest(token), timezone.now() + lifetime
    invitation.save()
    return links.invitation(token)
