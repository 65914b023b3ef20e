"""Workspaces and their members."""

from __future__ import annotations

import re
from collections.abc import Collection

from django.db.models import QuerySet

from changelog.log import record
from core.changes import change
from formats.refusal import Conflict, NotFound, Refusal
from formats.text import quoted_line
from workspaces.access import Action, Role, Standing, require
from workspaces.models import Membership, User, Workspace
from workspaces.people.access_removal import access_withdrawn, finish_withdrawals
from workspaces.people.accounts import people_named

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def visible_workspaces(user: User, action: Action = Action.SEE) -> QuerySet[Workspace]:
    return Workspace.objects.filter(Standing.of(user).where(action, "pk"))


def workspace_named(name: str, *, viewer: User) -> Workspace:
    name = quoted_line(name.strip())
    workspace = visible_workspaces(viewer).filter(name=name.lower()).first()
    if workspace is None:
        raise NotFound(f"You are in no Workspace called {name}.", field="workspace")
    return workspace


@change()
def create_workspace(
    name: str, members: Collection[str] = (), maintainers: Collection[str] = (), *, actor: User
) -> Workspace:
    require(actor, Action.MANAGE_WORKSPACES)
    name = name.strip().lower()
    if not _NAME.fullmatch(name):
        raise Refusal("A Workspace's name is 1 to 64 letters, digits, - or _, such as platform.", field="name")
    if Workspace.objects.filter(name=name).exists():
        raise Conflict(f"There is already a Workspace called {name}.", field="name")
    workspace = Workspace.objects.create(name=name)
    record(f"made the Workspace {name}", actor=actor, workspace=workspace)
    set_members(workspace, members, maintainers, actor=actor)
    return workspace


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
    for user in sorted(before.keys() | after.keys(), key=str):
        _move(workspace, user, before.get(user, Role.NOBODY), after.get(user, Role.NOBODY), actor)


@change()
def set_role(workspace: Workspace, user: User, role: Role, *, actor: User) -> None:
    """Adds, promotes, demotes or, with Role.NOBODY, removes one person."""
    require(actor, Action.MANAGE_MEMBERS, workspace.pk)
    _move(workspace, user, _role(workspace.memberships.filter(user=user).first()), role, actor)


def _role(membership: Membership | None) -> Role:
    if membership is None:
        return Role.NOBODY
    return Role.MAINTAINER if membership.is_maintainer else Role.MEMBER


def _move(workspace: Workspace, user: User, before: Role, after: Role, actor: User) -> None:
    if before is after:
        return
    if after > before:
        finish_withdrawals(user)
    if after is Role.NOBODY:
        workspace.memberships.filter(user=user).delete()
        text = f"removed {user} from {workspace}"
    else:
        workspace.memberships.update_or_create(user=user, defaults={"is_maintainer": after is Role.MAINTAINER})
        text = f"made {user} a {after.name.lower()} of {workspace}{', no longer a maintainer' * (after < before)}"
    if after < before:
        access_withdrawn(user)
    record(text, actor=actor, workspace=workspace)
