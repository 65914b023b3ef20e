"""The Repos and Workspaces on which a member may sign a client in."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q, QuerySet

from formats.refusal import NotFound
from formats.text import quoted_line
from installations.scoping.places import Place, repo_has, workspace_has
from sessions.models import Session
from workspaces.models import Repo, User, Workspace
from workspaces.permissions import Action
from workspaces.teams.repos import visible_repos
from workspaces.teams.workspaces import visible_workspaces

_RECENT_SESSIONS = 50


@dataclass(frozen=True)
class Places:
    member: User
    # Set if the client asks for one server's own URL. Only the places that have that server are offered.
    qualifier: str = ""

    @cached_property
    def repos(self) -> QuerySet[Repo]:
        repos = visible_repos(self.member, Action.START_SESSION)
        return repos.filter(repo_has(self.qualifier, self.member.pk)) if self.qualifier else repos

    @cached_property
    def workspaces(self) -> QuerySet[Workspace]:
        workspaces = visible_workspaces(self.member, Action.START_SESSION)
        return workspaces.filter(workspace_has(self.qualifier, self.member.pk)) if self.qualifier else workspaces

    def find(self, name: str) -> Place | None:
        """A Repo's name has a slash, and a Workspace's has none."""
        name = quoted_line(name.strip())
        return (self.repos if "/" in name else self.workspaces).filter(name__iexact=name).first() if name else None

    def named(self, name: str) -> Place:
        if place := self.find(name):
            return place
        having = f" that has the server {self.qualifier}" if self.qualifier else ""
        raise NotFound(f"You have no Repo or Workspace called {quoted_line(name)}{having}.", field="place")

    def recent(self, client_name: str) -> list[Place]:
        """Where the member has had Sessions, the latest first, and those of a client of this name before others."""
        latest = Session.objects.filter(member=self.member).values_list("name", "workspace", "repo")[:_RECENT_SESSIONS]
        used = sorted(latest, key=lambda row: row[0] != client_name)
        repos = self.repos.in_bulk({repo_id for _, _, repo_id in used if repo_id})
        workspaces = self.workspaces.in_bulk({workspace_id for _, workspace_id, repo_id in used if not repo_id})
        found = (repos.get(repo_id) if repo_id else workspaces.get(workspace_id) for _, workspace_id, repo_id in used)
        return list(dict.fromkeys(place for place in found if place))

    def last_sign_in(self, client_name: str) -> Session | None:
        """The Session of the member's latest sign-in by a client of this name, at this URL."""
        of_client = Session.objects.filter(member=self.member, is_for_client=True, name=client_name)
        return of_client.filter(only_qualifier=self.qualifier).first()

    def only(self) -> Place | None:
        """The one obvious choice: the only Repo of the only Workspace, or that Workspace if it has no Repo."""
        repos, workspaces = list(self.repos[:2]), list(self.workspaces[:2])
        if len(repos) == 1 and all(each.pk == repos[0].workspace_id for each in workspaces):
            return repos[0]
        return workspaces[0] if len(workspaces) == 1 and not repos else None

    def matching(self, search: str, limit: int) -> tuple[list[Place], int]:
        """The first places that have each word in their name or their Workspace's, and how many there are in all."""
        repos, workspaces = self.repos, self.workspaces
        for word in search.split()[:10]:
            repos = repos.filter(Q(name__icontains=word) | Q(workspace__name__icontains=word))
            workspaces = workspaces.filter(name__icontains=word)
        repo_count, workspace_count = repos.count(), workspaces.count()
        # Hundreds of Repos must not push every Workspace off the list.
        some_workspaces = list(workspaces[: max(limit // 4, limit - repo_count)])
        return [*repos[: limit - len(some_workspaces)], *some_workspaces], repo_count + workspace_count
