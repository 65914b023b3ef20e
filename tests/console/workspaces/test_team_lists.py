import pytest

from tests.support.furnished import Furnished
from tests.support.visitor import queries_for
from workspaces.people.api_tokens import create_token

pytestmark = pytest.mark.both_databases


def test_the_teams_pages_make_no_more_queries_for_more_rows(hub, server):
    acme = Furnished(hub, server)
    paths = ["/repos/", f"/repos/{acme.repo.pk}/", "/workspaces/", f"/workspaces/{acme.workspace.pk}/", "/account/"]
    paths += ["/changelog/", "/requests/", "/activity/", "/policy/why/"]
    people = [hub.user, acme.maintainer.user, acme.member.user]
    few = [queries_for(user, paths) for user in people]

    for batch, workspace in [("2", "acme"), ("3", "acme"), ("4", "beta")]:
        more = Furnished(hub, server, workspace, batch)
        more.server.added_by = acme.maintainer.user
        more.server.save()
        more.request.reader = acme.member.user
        more.request.save()
        create_token(hub.user, batch, "full")

    assert [queries_for(user, paths) for user in people] == few
