"""What removing a Repo, a Workspace or a member destroys, for the pages that ask first."""

from __future__ import annotations

from core.text import counted
from workspaces.models import Membership, Repo, Workspace

AFTER_REPO = "Its Installations keep their values and accounts, and its entries stay in the change log."
AFTER_WORKSPACE = (
    "People keep their accounts. A Workspace that still has Repos, Installations or plugins can't be deleted."
)
_SESSIONS = ", whose agents lose every MCP server at once"


def of_repo(repo: Repo) -> list[str]:
    return _some(
        ("Its {}" + _SESSIONS, repo.sessions.count(), "Session"),
        ("Its place in {}", repo.installations.count(), "Installation"),
    )


def of_workspace(workspace: Workspace) -> list[str]:
    return _some(
        ("The roles of its {}", workspace.memberships.count(), "member"),
        ("Its {}" + _SESSIONS, workspace.sessions.count(), "Session"),
        ("Its {}", workspace.secrets.count(), "secret"),
        ("{} to join it", workspace.invitation_set.count(), "invitation"),
        ("Its place in {}", workspace.endpoints.count(), "Endpoint"),
    )


def of_membership(membership: Membership) -> list[str]:
    user, workspace = membership.user, membership.workspace
    if user.is_operator:
        return []
    accounts = user.connections.filter(installation__workspace=workspace)
    return _some(
        ("Their {} there" + _SESSIONS, user.sessions.filter(workspace=workspace, ended_at=None).count(), "Session"),
        ("Their {} at its Installations", accounts.count(), "connected account"),
    )


def _some(*losses: tuple[str, int, str]) -> list[str]:
    return [text.format(counted(count, noun)) for text, count, noun in losses if count]
