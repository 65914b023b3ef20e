"""Which entries of the change log a person may read."""

from __future__ import annotations

from django.db.models import Prefetch, QuerySet

from changelog.log import entries
from changelog.models import Entry, RepoEntry
from workspaces.models import Repo, User
from workspaces.permissions import Permissions
from workspaces.teams.repos import repo_name


def visible_entries(viewer: User, repo: str = "") -> QuerySet[Entry]:
    """Newest first. `repo` is a name or a clone URL, and may name a Repo that has been removed."""
    return entries(Permissions.of(viewer).workspace_ids(), repo and repo_name(repo, field="repo"))


def repo_entries(repo: Repo) -> QuerySet[Entry]:
    """Leaves out the entries of an earlier Repo that had this name in another Workspace."""
    return entries([repo.workspace_id], repo.name)


def with_some_repos(found: QuerySet[Entry], most: int, *, viewer: User) -> QuerySet[Entry]:
    """Gives each entry `some_repos`: the first of its Repos that the viewer may see."""
    visible = RepoEntry.objects.filter(Permissions.of(viewer).where()).order_by("repo")
    return found.prefetch_related(Prefetch("repos", visible[:most], to_attr="some_repos"))
