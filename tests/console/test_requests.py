import pytest

from tests.support.furnished import Furnished
from tests.support.packages import SERVER_ID
from tests.support.visitor import Visitor

pytestmark = pytest.mark.both_databases


def sections(person):
    page = Visitor(person).open("/requests/").page
    return {card.h3.text: " ".join(card.ul.text.split()) for card in page.select("section.card")}


def test_a_server_waits_for_an_operator_with_the_reason_until_it_is_released(hub, server):
    ada, outsider = hub.person("ada", maintainer=True), hub.person("bo", "beta")
    ada.add(server.url)
    assert f"No Endpoint covers {server.origin}" in sections(hub)["MCP servers to approve"]
    assert "Approve" not in sections(ada)["An operator's approval"]
    assert Visitor(hub).open("/requests/").follow("Approve").response.url.endswith(f"/{SERVER_ID}/approve/")

    endpoint = hub.approve(server.origin, release=[])
    assert f"has no release rule for server:{SERVER_ID}#apiKey" in sections(hub)["MCP servers to approve"]
    assert "has no release rule" in sections(ada)["An operator's approval"]
    ada.install()
    assert f"has no release rule for server:{SERVER_ID}#apiKey" in sections(hub)["MCP servers to approve"]
    assert sections(outsider) == {}

    hub.patch(f"endpoints/{endpoint['id']}/", {"release": ["server:*"]})
    assert list(sections(ada)) == ["Installations to connect or mend"]


def test_upgrades_and_tools_wait_for_those_who_may_and_are_awaited_by_the_rest(hub, server):
    acme = Furnished(hub, server)

    lead, member = sections(acme.maintainer), sections(acme.member)

    assert f"{acme.member.name} asks for an Upgrade" in lead["Upgrades to confirm"]
    assert "1 new or changed tool" in lead["Tools to review"]
    assert list(member) == [
        "Calls to say yes or no to",
        "Drafts to confirm",
        "MCP servers that you asked for",
        "Someone's review of tools",
        "Upgrades that you asked for",
        "Plugins that you asked for",
        "To install a server",
    ]
    assert "Upgrades to confirm" not in sections(hub.person("cy", maintainer=True))


def test_with_nothing_waiting_the_page_says_so(hub):
    assert "Nothing waits for you" in Visitor(hub).open("/requests/").words
