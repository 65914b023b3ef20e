"""Takes people off the `users` of a Workspace that they have left, so that coming back gives them nothing unasked."""

from __future__ import annotations

from changelog.log import THE_HUB
from installations.scoping.visibility import installations
from installations.users.lists import log_users
from workspaces.models import User


def remove_from_users(user: User) -> None:
    """One step of a change. A deactivated person keeps their place, as they keep their Workspaces and groups."""
    if user.is_operator:
        return
    named = installations().filter(user_members=user, workspace__isnull=False)
    for installation in named.exclude(workspace__in=user.memberships.values("workspace")):
        installation.user_members.remove(user)
        text = f"removed {user}, who is not in {installation.workspace}, from those who may use {installation}"
        log_users(installation, text, actor=THE_HUB)
