"""Lists what removing a Repo or a member would destroy."""

from __future__ import annotations

from collections.abc import Collection

from core.confirmations import Loss, counted_loss
from workspaces import grants
from workspaces.models import Membership, Repo, Workspace

AFTER_REPO = "Its Installations keep their values and accounts, and its entries stay in the change log."
SESSIONS_END = ", whose agents lose every MCP server at once"


def of_repo(repo: Repo) -> list[Loss]:
    return [
        Loss(f"The Repo {repo} of {repo.workspace}", repo.pk),
        *counted_loss("Its {}" + SESSIONS_END, "Session", repo.sessions.values_list("pk")),
        *counted_loss("Its place in {}", "Installation", repo.installations.values_list("pk")),
        *grants.of_repo(repo),
    ]


def of_membership(membership: Membership) -> list[Loss]:
    return of_leaving(membership.workspace, [membership.user.username])


def of_member_change(
    workspace: Workspace, members: Collection[str] | None, maintainers: Collection[str] | None
) -> list[Loss]:
    """What `set_members` would destroy."""
    if members is None:
        return []
    present = set(workspace.memberships.values_list("user__username", flat=True))
    return of_leaving(workspace, present - {*members, *(maintainers or ())})


def of_leaving(workspace: Workspace, usernames: Collection[str]) -> list[Loss]:
    """An operator loses only the role, since they may do everything without it."""
    leaving = workspace.memberships.filter(user__username__in=usernames).select_related("user").order_by("user")
    people = [each.user_id for each in leaving if not each.user.is_operator]
    sessions = workspace.sessions.filter(member__in=people, ended_at=None)
    accounts = workspace.installations.filter(connections__member__in=people).values_list("connections")
    requests = workspace.plugin_drafts.filter(reader__in=people).exclude(requested_at=None)
    return [
        *(
            Loss(f"The role of {each.user} as a {'maintainer' if each.is_maintainer else 'member'}", each.pk)
            for each in leaving
        ),
        *counted_loss("Their {} there" + SESSIONS_END, "Session", sessions.values_list("pk")),
        *counted_loss("Their {} at its Installations", "connected account", accounts),
        *counted_loss("Their {} for a plugin", "request", requests.values_list("pk")),
    ]
