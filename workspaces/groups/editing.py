"""Makes groups and sets their members. Renaming and deleting are in `installations.users.group_changes`."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from changelog.log import Line, record, record_all
from core.changes import change, expire
from formats.refusal import Conflict, Refusal
from workspaces.groups.lookups import clean_group_name, find_groups, fresh_group
from workspaces.models import Group, User
from workspaces.people.accounts import people_named
from workspaces.permissions import Action, require

MAX_GROUPS = 10_000
MAX_MEMBERS = 10_000


@change()
def create_group(name: str, members: Collection[str] = (), *, actor: User) -> Group:
    require(actor, Action.MANAGE_GROUPS)
    name = clean_group_name(name)
    refuse_taken_name(name)
    if Group.objects.count() >= MAX_GROUPS:
        raise Refusal(f"A Hub has at most {MAX_GROUPS:,} groups: delete one first.")
    group = Group.objects.create(name=name)
    record(f"made the group {group}", actor=actor)
    set_group_members(group, members, actor=actor)
    return group


@change()
def set_group_members(group: Group, members: Collection[str], *, actor: User) -> None:
    require(actor, Action.MANAGE_GROUPS)
    group = fresh_group(group)
    if len(members) > MAX_MEMBERS:
        raise Refusal(f"A group has at most {MAX_MEMBERS:,} members.", field="members")
    before, after = set(group.members.all()), people_named(members)
    added, removed = sorted(after - before, key=str), sorted(before - after, key=str)
    group.members.remove(*removed)
    group.members.add(*added)
    expire_members([*added, *removed])
    lines = [f"added {user} to the group {group}" for user in added]
    lines += [f"removed {user} from the group {group}" for user in removed]
    record_all(map(Line, lines), actor=actor)


def refuse_taken_name(name: str, *, but: Group | None = None) -> None:
    if (other := find_groups([name]).get(name)) and other != but:
        raise Conflict(f"There is already a group called {other}.", field="name", code="duplicate")


def expire_members(people: Iterable[User]) -> None:
    """The Gateway keeps a member's groups with their Sessions, for `users` and for conditions."""
    if subjects := [user.cache_subject for user in people]:
        expire(*subjects)
