from tests.support.packages import SERVER_ID
from tests.support.rules import rule
from tests.support.visitor import Visitor

INSTALL = f"/mcp/servers/{SERVER_ID}/install/"
KEY = {"values.apiKey": "a-key-of-the-test"}


def chosen(visitor):
    return visitor.page.select_one("[name=preset][checked]")["value"]


def test_installing_offers_the_presets_and_says_when_read_only_left_no_tool(hub, server):
    hub.stock(server.url)
    hub.approve(server.origin)
    visitor = Visitor(hub).open(INSTALL)
    assert chosen(visitor) == "everything"

    visitor.press("Install", scope="workspace", preset="read-only", **KEY)

    [installation] = hub.all("installations/")
    assert installation["rules"] == [rule("deny", when="!tool.read_only")]
    hub.wait_until({"path": f"installations/{installation['id']}/"})
    assert "The rules deny every tool." in visitor.open(visitor.response.url.removeprefix(hub.url)).words


def test_whoever_grants_a_request_starts_from_its_preset(hub, server):
    hub.stock(server.url)
    hub.approve(server.origin)
    asked = Visitor(hub.person("ada")).open(INSTALL).press("Send the request", scope="workspace", preset="ask")

    visitor = Visitor(hub).open(asked.response.url.removeprefix(hub.url))
    assert chosen(visitor) == "ask"
    visitor.press("Grant it", **KEY)

    assert hub.all("installations/")[0]["rules"] == [rule("ask", when="!tool.read_only")]
