import random
from collections import Counter

import pytest

from installations.models import Installation
from installations.scoping.places import installations_by_place, repo_has, workspace_has, workspace_id_of
from installations.scoping.repo_installations import installations_to_pin
from packages.models import Server
from workspaces.models import Repo, Workspace


@pytest.mark.both_databases
def test_many_places_at_once_get_what_each_would_get_alone(hub):
    chance, server = random.Random(7), Server.objects.create(id="wiki", source_kind="upload")
    workspaces = [Workspace.objects.create(name=name) for name in ("one", "two")]
    repos = [each.repos.create(name=f"{each}/r{number}") for each in workspaces for number in range(4)]
    qualifiers = "abcdef"
    for qualifier in qualifiers:
        for scope, workspace in [("global", None), *((s, each) for s in ("workspace", "repos") for each in workspaces)]:
            if chance.random() < 0.5:
                made = Installation.objects.create(server=server, qualifier=qualifier, scope=scope, workspace=workspace)
                some = chance.sample([each for each in repos if workspace in (None, each.workspace)], 2)
                (made.repos if scope == "repos" else made.off_for).set(some)
    places, outcomes = [*workspaces, *repos], Counter()

    found = installations_by_place(places)

    for place in places:
        assert found[place] == installations_to_pin(workspace_id_of(place), place if place in repos else None)
    for qualifier in qualifiers:
        having = {*Repo.objects.filter(repo_has(qualifier, hub.user.pk))}
        having |= {*Workspace.objects.filter(workspace_has(qualifier, hub.user.pk))}
        for place, only in installations_by_place(places, qualifier).items():
            assert only == [each for each in found[place] if each.qualifier == qualifier]
            assert (place in having) == bool(only)
            outcomes[only[0].scope if only else "none"] += 1
    assert set(outcomes) == {"global", "workspace", "repos", "none"}
