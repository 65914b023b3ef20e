"""What `repo_installations` decides for one Repo or Workspace, for many at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q

from installations.models import Installation
from installations.scoping.visibility import installations
from installations.users.access import open_to
from workspaces.models import Repo, Workspace

Place = Repo | Workspace
Scope = Installation.Scope


def installations_by_place(places: Collection[Place], qualifier: str = "") -> dict[Place, list[Installation]]:
    """The Installations that a new Session gets in each place, in three queries. `qualifier` keeps only that one."""
    repo_ids = [place.pk for place in places if isinstance(place, Repo)]
    linked = Installation.repos.through.objects.filter(repo__in=repo_ids)
    turned_off = set(Installation.off_for.through.objects.filter(repo__in=repo_ids).values_list("repo", "installation"))
    offered = Q(workspace=None) | Q(scope=Scope.WORKSPACE, workspace__in={workspace_id_of(each) for each in places})
    rows = installations().filter(offered | Q(pk__in=linked.values("installation")))
    by_id = {each.pk: each for each in (rows.filter(qualifier=qualifier) if qualifier else rows)}

    of_workspace: dict[int | None, list[Installation]] = defaultdict(list)
    of_repo: dict[int | None, list[Installation]] = defaultdict(list)
    for each in by_id.values():
        if each.scope != Scope.REPOS:
            of_workspace[each.workspace_id].append(each)
    for repo_id, installation_id in linked.values_list("repo", "installation"):
        if installation_id in by_id:
            of_repo[repo_id].append(by_id[installation_id])

    def in_use(place: Place) -> list[Installation]:
        repo_id = place.pk if isinstance(place, Repo) else None
        farthest_first = [*of_workspace[None], *of_workspace[workspace_id_of(place)], *of_repo[repo_id]]
        nearest = {each.qualifier: each for each in farthest_first}
        return [each for _, each in sorted(nearest.items()) if (repo_id, each.pk) not in turned_off]

    return {place: in_use(place) for place in places}


def workspace_id_of(place: Place) -> int:
    return place.workspace_id if isinstance(place, Repo) else place.pk


def workspace_has(qualifier: str, member_id: int) -> Q:
    """A filter for the Workspaces whose own Sessions get a server under this qualifier, which the member may use."""
    named, is_open = Installation.objects.filter(qualifier=qualifier), open_to(member_id)
    own = named.filter(scope=Scope.WORKSPACE, workspace=OuterRef("pk"))
    return Q(Exists(own.filter(is_open))) | (~Exists(own) & Q(Exists(named.filter(is_open, workspace=None))))


def repo_has(qualifier: str, member_id: int) -> Q:
    """The same for Repos. Turning the nearest Installation off does not uncover a farther one."""
    named = Installation.objects.filter(qualifier=qualifier)
    turned_off = Installation.off_for.through.objects.filter(repo=OuterRef(OuterRef("pk"))).values("installation")
    has = Q(pk__isnull=True)
    for offered in (
        named.filter(workspace=None),
        named.filter(scope=Scope.WORKSPACE, workspace=OuterRef("workspace")),
        named.filter(repos=OuterRef("pk")),
    ):
        has = Q(Exists(offered.filter(open_to(member_id)).exclude(pk__in=turned_off))) | (~Exists(offered) & has)
    return has
