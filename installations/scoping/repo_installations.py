"""Decides which Installations a Repo gets: for each qualifier, the one with the nearest scope."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from installations.models import Installation
from installations.scoping.visibility import installations
from workspaces.models import Repo

Scope = Installation.Scope
_NEAREST_FIRST = [Scope.REPOS, Scope.WORKSPACE, Scope.GLOBAL]


def _in_scope(workspace_id: int, repo_id: int | None) -> QuerySet[Installation]:
    # Only global Installations lack a Workspace, and that column has an index, which `scope` has not.
    offered = Q(workspace=None) | Q(scope=Scope.WORKSPACE, workspace=workspace_id)
    if repo_id is not None:
        offered |= Q(pk__in=Installation.repos.through.objects.filter(repo_id=repo_id).values("installation_id"))
    return installations().filter(offered)


def _in_scope_for_pinning(workspace_id: int, repo_id: int | None) -> QuerySet[Installation]:
    offered = _in_scope(workspace_id, repo_id).select_related(None).select_related("server")
    return offered.only("qualifier", "scope", "server__current")


def usable_installations(workspace_id: int, repo_id: int | None) -> QuerySet[Installation]:
    """The Installations that a Session in this Workspace and Repo may use. Several may share a qualifier."""
    offered = _in_scope(workspace_id, repo_id)
    return offered if repo_id is None else offered.exclude(off_for=repo_id)


@dataclass(frozen=True)
class Candidate:
    """An Installation that could serve a Repo, and whether it does."""

    installation: Installation
    turned_off: bool
    taken_over_by: Installation | None

    @property
    def in_use(self) -> bool:
        return not self.turned_off and self.taken_over_by is None


def candidates_for(workspace_id: int, repo: Repo | None) -> list[Candidate]:
    """Every Installation that could serve the Repo. Turning the nearest one off does not uncover a farther one."""
    return _rank_candidates(_in_scope(workspace_id, repo.pk if repo else None), repo)


def _rank_candidates(offered: Iterable[Installation], repo: Repo | None) -> list[Candidate]:
    off = set(Installation.objects.filter(off_for=repo.pk).values_list("pk", flat=True)) if repo else set()
    nearest: dict[str, Installation] = {}
    found = []
    for installation in sorted(offered, key=lambda each: (each.qualifier, _NEAREST_FIRST.index(Scope(each.scope)))):
        winner = nearest.setdefault(installation.qualifier, installation)
        found.append(Candidate(installation, installation.pk in off, None if winner is installation else winner))
    return found


def installations_to_pin(workspace_id: int, repo: Repo | None) -> list[Installation]:
    """The Installations that a new Session gets. Only their qualifiers and current Revisions' ids are loaded."""
    offered = _in_scope_for_pinning(workspace_id, repo.pk if repo else None)
    return [candidate.installation for candidate in _rank_candidates(offered, repo) if candidate.in_use]


def reached_repos(some: QuerySet[Installation]) -> set[Repo]:
    """The Repos that any of these Installations is on for."""
    return set().union(*repos_by_installation(some).values())


def repos_by_installation(some: QuerySet[Installation]) -> dict[int, set[Repo]]:
    """By the id of each Installation, its `reached_repos`, in a fixed number of queries."""
    rows = list(some.values_list("pk", "scope", "workspace"))
    reached: dict[int, set[Repo]] = {pk: set() for pk, _, _ in rows}
    if inherited := {pk: workspace_id for pk, scope, workspace_id in rows if scope != Scope.REPOS}:
        workspace_ids, by_workspace = set(inherited.values()), defaultdict(set)
        for repo in Repo.objects.all() if None in workspace_ids else Repo.objects.filter(workspace__in=workspace_ids):
            by_workspace[repo.workspace_id].add(repo)
        everywhere = set().union(*by_workspace.values())
        for pk, workspace_id in inherited.items():
            reached[pk] |= by_workspace[workspace_id] if workspace_id else everywhere
        for row in Installation.off_for.through.objects.filter(installation__in=some).select_related("repo"):
            reached[row.installation_id].discard(row.repo)
    if len(inherited) < len(reached):
        for link in Installation.repos.through.objects.filter(installation__in=some).select_related("repo"):
            reached[link.installation_id].add(link.repo)
    return reached
