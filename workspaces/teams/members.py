"""Adds, promotes, demotes and removes a Workspace's members."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from changelog.log import Line, record_all
from core.changes import change
from formats.refusal import Conflict, NotFound
from workspaces.models import Membership, User, Workspace
from workspaces.people.access_removal import finish_removals_in, remove_access
from workspaces.people.accounts import people_named
from workspaces.permissions import Action, Role, require


@change()
def set_members(
    workspace: Workspace, members: Collection[str] | None, maintainers: Collection[str] | None, *, actor: User
) -> None:
    """Replaces either list; None keeps it. A maintainer is a member without being listed twice."""
    require(actor, Action.MANAGE_MEMBERS, workspace.pk)
    before = {row.user: _role(row) for row in workspace.memberships.select_related("user")}
    staying = set(before) if members is None else people_named(members)
    if maintainers is None:
        leading = {user for user in staying if before.get(user) is Role.MAINTAINER}
    else:
        leading = people_named(maintainers, field="maintainers")
    after = dict.fromkeys(staying, Role.MEMBER) | dict.fromkeys(leading, Role.MAINTAINER)
    _change_roles(workspace, before, after, actor)


@change()
def add_member(workspace: Workspace, user: User, role: Role, *, actor: User) -> Membership:
    require(actor, Action.MANAGE_MEMBERS, workspace.pk)
    if workspace.memberships.filter(user=user).exists():
        raise Conflict(f"{user} is already in {workspace}.", field="user", code="duplicate")
    _change_roles(workspace, {}, {user: role}, actor)
    return workspace.memberships.get(user=user)


@change()
def set_role(workspace: Workspace, user: User, role: Role, *, actor: User) -> None:
    """Promotes, demotes or, with Role.NOBODY, removes a member. It never adds back someone who was just removed."""
    require(actor, Action.MANAGE_MEMBERS, workspace.pk)
    membership = workspace.memberships.filter(user=user).first()
    if membership is None:
        raise NotFound(f"{user} is no longer in {workspace}.")
    _change_roles(workspace, {user: _role(membership)}, {user: role}, actor)


def _role(membership: Membership) -> Role:
    return Role.MAINTAINER if membership.is_maintainer else Role.MEMBER


def _change_roles(workspace: Workspace, before: Mapping[User, Role], after: Mapping[User, Role], actor: User) -> None:
    people = sorted(before.keys() | after.keys(), key=str)
    roles = ((user, before.get(user, Role.NOBODY), after.get(user, Role.NOBODY)) for user in people)
    moves = [(user, old, new) for user, old, new in roles if old is not new]
    finish_removals_in(workspace, [user for user, old, new in moves if new > old])
    workspace.memberships.filter(user__in=[user for user, _, new in moves if new is Role.NOBODY]).delete()
    Membership.objects.bulk_create(
        (
            Membership(workspace=workspace, user=user, is_maintainer=new is Role.MAINTAINER)
            for user, _, new in moves
            if new is not Role.NOBODY
        ),
        update_conflicts=True,
        unique_fields=["workspace", "user"],
        update_fields=["is_maintainer"],
    )
    remove_access([user for user, old, new in moves if new < old])
    record_all((Line(_describe(workspace, *move), workspace) for move in moves), actor=actor)


def _describe(workspace: Workspace, user: User, old: Role, new: Role) -> str:
    if new is Role.NOBODY:
        return f"removed {user} from {workspace}"
    return f"made {user} a {new.name.lower()} of {workspace}{', no longer a maintainer' if new < old else ''}"
