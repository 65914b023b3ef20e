"""A prepared query gives the rows that the ORM would, whatever it is asked second."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from core.prepared import MAX_LIST, prepared
from sessions.models import Session
from workspaces.models import Repo, Workspace

pytestmark = pytest.mark.both_databases

NAMES = ["plain", "50%", "%s", "it's", "a_b", "é", ""]


def sessions_like(ids, names, repo_id, after):
    found = Session.objects.filter(Q(pk__in=ids) | Q(name__in=names), started_at__gt=after).select_related("repo")
    return found.filter(repo=None) if repo_id is None else found.filter(repo__in=Repo.objects.filter(pk=repo_id))


@pytest.fixture
def questions(hub):
    chance, now, workspace = random.Random(1), timezone.now(), Workspace.objects.create(name="team")
    repos = [None, *(Repo.objects.create(name=f"team/{n}", workspace=workspace).pk for n in range(2))]
    made = Session.objects.bulk_create(
        Session(
            member=hub.user,
            workspace=workspace,
            repo_id=chance.choice(repos),
            name=chance.choice(NAMES),
            token_digest=str(n),
            started_at=now - timedelta(seconds=n),
        )
        for n in range(2 * MAX_LIST)
    )
    return [
        (
            [each.pk for each in chance.sample(made, chance.choice([0, 1, 2, 9, MAX_LIST, MAX_LIST + 1]))],
            set(chance.sample(NAMES, chance.randrange(3))),
            chance.choice(repos),
            chance.choice(made).started_at,
        )
        for _ in range(200)
    ]


def test_its_rows_are_those_of_the_query_built_afresh_in_any_thread(questions):
    def shown(rows):
        return [(row.pk, row.name, row.started_at, row.repo and row.repo.name) for row in rows]

    def ask_all(_):
        try:
            return [shown(ask(*question)) for question in questions]
        finally:
            connection.close()

    ask, expected = prepared(sessions_like), [shown(sessions_like(*question)) for question in questions]

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(ask_all, range(3))) == [expected] * 3
    assert sum(map(bool, expected)) > 100


def test_it_is_built_once_and_reads_afresh_each_time(hub):
    built = []

    @prepared
    def named(name):
        built.append(name)
        return Workspace.objects.filter(name=name).values_list("name", flat=True)

    assert named("one") == []
    Workspace.objects.bulk_create([Workspace(name="one"), Workspace(name="two")])

    assert (named("one"), named("two"), len(built)) == (["one"], ["two"], 1)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL's iexact takes its value as it is.")
def test_a_lookup_that_would_rewrite_the_stand_in_is_refused(hub):
    with pytest.raises(TypeError, match="rewrites its value"):
        prepared(lambda name: Workspace.objects.filter(name__iexact=name))("acme")
