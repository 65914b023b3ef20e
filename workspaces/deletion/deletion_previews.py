"""Lists what removing a Repo or a member would destroy."""

from __future__ import annotations

from collections.abc import Collection

from core.confirmations import DestroyedItem, counted_item
from workspaces.deletion import grants
from workspaces.models import Membership, Repo, Workspace

AFTER_REPO = "Its Installations keep their values and accounts, and its entries stay in the change log."
PLACE_AMONG_USERS = "Their place among those who may use {}"
SESSIONS_END = ", whose agents lose every MCP server at once"


def destroyed_with_repo(repo: Repo) -> list[DestroyedItem]:
    return [
        DestroyedItem(f"The Repo {repo} of {repo.workspace}", repo.pk),
        *counted_item("Its {}" + SESSIONS_END, "Session", repo.sessions.values_list("pk")),
        *counted_item("Its place in {}", "Installation", repo.installations.values_list("pk")),
        *grants.grants_naming_repo(repo),
    ]


def destroyed_with_membership(membership: Membership) -> list[DestroyedItem]:
    return destroyed_by_leaving(membership.workspace, [membership.user.username])


def destroyed_by_member_change(
    workspace: Workspace, members: Collection[str] | None, maintainers: Collection[str] | None
) -> list[DestroyedItem]:
    """What `set_members` would destroy."""
    if members is None:
        return []
    present = set(workspace.memberships.values_list("user__username", flat=True))
    return destroyed_by_leaving(workspace, present - {*members, *(maintainers or ())})


def destroyed_by_leaving(workspace: Workspace, usernames: Collection[str]) -> list[DestroyedItem]:
    """An operator loses only the role, since they may do everything without it."""
    leaving = workspace.memberships.filter(user__username__in=usernames).select_related("user").order_by("user")
    people = [each.user_id for each in leaving if not each.user.is_operator]
    sessions = workspace.sessions.filter(member__in=people, ended_at=None)
    accounts = workspace.installations.filter(connections__member__in=people).values_list("connections")
    keys = workspace.installations.filter(values__member__in=people).values_list("values", "values__set_at")
    named = workspace.installations.filter(user_members__in=people).values_list("pk").distinct()
    requests = workspace.plugin_drafts.filter(reader__in=people).exclude(requested_at=None)
    return [
        *(
            DestroyedItem(f"The role of {each.user} as a {'maintainer' if each.is_maintainer else 'member'}", each.pk)
            for each in leaving
        ),
        *counted_item("Their {} there" + SESSIONS_END, "Session", sessions.values_list("pk")),
        *counted_item("Their {} at its Installations", "connected account", accounts),
        *counted_item("Their {} at its Installations", "personal key", keys),
        *counted_item(PLACE_AMONG_USERS, "Installation", named),
        *counted_item("Their {} for a plugin", "request", requests.values_list("pk")),
    ]
