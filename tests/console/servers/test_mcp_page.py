import pytest

from installations.models import Installation
from packages.models import Server
from tests.support.furnished import PRIVATE, Furnished
from tests.support.hub import SECRET
from tests.support.packages import SERVER_ID
from tests.support.visitor import Visitor, queries_for

pytestmark = pytest.mark.both_databases


def needs(visitor):
    return visitor.each("[aria-labelledby=needs] li")


def test_the_checklist_ticks_a_step_only_once_it_works_and_offers_the_next_to_whoever_may_take_it(hub, server):
    def offered(person):
        return Visitor(person).open("/").each(".steps .button")

    member = hub.person("bob")
    assert offered(member) == ["Add a server"] and offered(hub)[-1] == "Add a server"
    hub.stock(server.url)
    assert (offered(hub), offered(member)) == (["Approve"], [])
    endpoint = hub.approve(server.origin, release=[])
    assert offered(hub) == ["Approve"], "its key is not released"
    hub.patch(f"endpoints/{endpoint['id']}/", {"release": ["server:*"]})
    assert (offered(hub), offered(member), offered(hub.person("eve", None))) == (["Install"], ["Request it"], [])
    member.post("setups/", {"server": SERVER_ID, "workspace": "acme", "scope": "workspace"})
    assert offered(hub) == offered(member) == ["See the request"]
    installation = hub.install()
    assert offered(hub) == ["Finish setting it up"], "it has no key"
    hub.patch(installation["path"], {"values": {"apiKey": SECRET}})
    hub.wait_until(installation)
    assert offered(member) == ["Try a tool"]


def test_what_needs_someone_comes_with_a_button_only_for_those_who_may_mend_it(hub, server):
    team = Furnished(hub, server)

    as_maintainer, as_member = (needs(Visitor(each).open("/mcp/")) for each in (team.maintainer, team.member))

    assert as_member[0].endswith("Decide")
    assert as_maintainer[:2] == [f"{as_member[2]} Review", f"{as_member[3]} Review the tools"]


def test_other_workspaces_show_only_as_a_count(hub, server):
    team = Furnished(hub, server)
    visitor = Visitor(hub.person("eve", "research"))

    for path in ("/mcp/", f"/mcp/servers/{team.server.pk}/"):
        assert "1 in other Workspaces" in visitor.open(path).words
        assert PRIVATE not in visitor.response.text


def test_search_narrows_the_servers(hub, server):
    Furnished(hub, server)
    visitor = Visitor(hub)

    assert visitor.open("/mcp/?q=WIKI").each(".server .title") == ["Wiki"]
    assert "No server matches" in visitor.open("/mcp/?q=%00nothing&page=x").words


def test_paging_through_what_needs_someone_shows_each_thing_once(hub, server):
    for batch in "abc":
        Furnished(hub, server, batch=batch)
    Server.objects.filter(pk="wikia").update(newer_label="2.0.0")
    visitor = Visitor(hub).open("/mcp/")

    def links():
        return [link["href"] for link in visitor.page.select("[aria-labelledby=needs] .title")]

    pages = [links(), *(visitor.follow("Next") and links() for _ in range(3))]

    # Each batch has a changed tool, an unapproved server, a plugin's Upgrade and three requests.
    assert (list(map(len, pages)), len(set().union(*pages))) == ([6, 6, 6, 1], 19)


def test_no_page_makes_more_queries_for_more_rows(hub, server):
    team = Furnished(hub, server)
    paths = [
        "/mcp/?q=e",
        "/mcp/drafts/",
        f"/mcp/drafts/{team.request.pk}/",
        f"/mcp/servers/{team.server.pk}/",
        f"/mcp/servers/{team.server.pk}/install/",
        *(f"/mcp/installations/{team.installation.pk}/{part}" for part in ("", "tools/", "settings/")),
        "/sessions/",
        "/sessions/start/",
        f"/sessions/{team.session.pk}/",
    ]

    def add_rows(batch):
        more = Furnished(hub, server, batch=batch)
        Installation.objects.filter(pk=more.installation.pk).update(server=team.server)
        team.installation.repos.add(more.repo)
        more.installation.tool_pins.update(installation=team.installation)
        team.session.pins.create(qualifier=batch, installation=more.inherited, revision=more.oauth_server.revision)

    # An Installation is compared with the others of its server, which takes no query while there are none.
    add_rows("a")
    # The first look at a Draft notes that it was seen.
    queries_for(hub.user, paths)
    few, whole_page = queries_for(hub.user, paths), queries_for(hub.user, ["/mcp/"])

    for batch in "bc":
        add_rows(batch)

    assert queries_for(hub.user, paths) == few
    assert queries_for(hub.user, ["/mcp/"])["/mcp/"] <= whole_page["/mcp/"]
