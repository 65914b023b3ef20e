"""An Upgrade or a deletion writes for all of a server's Installations at once."""

import pytest

from changelog.models import Entry, RepoEntry
from installations.models import Installation, Value
from tests.support.packages import SERVER_ID
from tests.support.queries import captured_queries
from workspaces.models import Repo, Workspace

pytestmark = pytest.mark.both_databases


@pytest.mark.parametrize("logged", ["upgraded Linear, the MCP server of {}, to 2.0.0", "removed the Installation {}"])
def test_each_installations_entry_is_in_the_repos_that_it_reaches(hub, logged):
    hub.stock("https://mcp.linear.example/mcp")
    api = Workspace.objects.get().repos.create(name="acme/api")
    Workspace.objects.create(name="beta").repos.create(name="beta/web")
    hub.install(name="Some")
    hub.install(name="Team", scope="workspace", workspace="acme")
    hub.install(name="Everyone", scope="global")
    Installation.objects.get(name="Team").off_for.add(api)
    Installation.objects.get(name="Everyone").off_for.add(Repo.objects.get(name="acme/web"))

    if logged.startswith("upgraded"):
        hub.stock("https://mcp.linear.example/mcp", "2.0.0")
    else:
        hub.delete(f"servers/{SERVER_ID}/")

    for name, repos in {"Some": {"acme/web"}, "Team": {"acme/web"}, "Everyone": {"acme/api", "beta/web"}}.items():
        entry = Entry.objects.get(text=logged.format(name))
        assert {row.repo for row in RepoEntry.objects.filter(entry=entry)} == repos
        assert entry.for_everyone == (name == "Everyone")


def test_more_installations_take_no_more_queries_under_the_lock(hub):
    def queries_to_move(origin, names):
        for name in names:
            hub.install(name=name)
        for installation in hub.all("installations/"):
            hub.patch(f"installations/{installation['id']}/", {"values": {"apiKey": "the-key"}})
        with captured_queries() as made:
            hub.stock(f"{origin}/mcp", "2.0.0")
        assert not Value.objects.exists()
        return len(made)

    hub.stock("https://one.example/mcp")

    assert queries_to_move("https://two.example", "ab") == queries_to_move("https://three.example", "cdef")
