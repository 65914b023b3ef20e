"""The official SDK on both sides of the Gateway, under the Hub's defaults."""

import pytest

from tests.interop import sdk_server
from tests.interop.sdk_agent import LEGACY, MODERN, offers, said, talk, through
from tests.support.hub import SECRET

pytestmark = pytest.mark.parametrize(("mode", "version"), [("legacy", LEGACY), (MODERN, MODERN), ("auto", MODERN)])


@pytest.fixture(scope="module")
def server():
    with sdk_server.running() as running:
        yield running


def test_the_client_sees_and_does_through_the_gateway_all_that_it_can_directly(hub, server, mode, version):
    installation = hub.set_up(server)
    progress = []

    async def hear(step, total, message):
        progress.append((step, total))
        server.progress_heard.release()

    async def work(client):
        assert said(await client.call_tool("count", {"to": 3}, progress_callback=hear)) == "Counted to 3."
        assert said(await client.call_tool("muse", {"topic": "Zürich"})) == "The model read: Zürich"
        assert said(await client.call_tool("greet", {})) == "Hello, Ada."
        assert (await client.read_resource("notes://today")).contents[0].text == "Nothing is planned."
        assert (await client.get_prompt("review", {"code": "this"})).messages[0].content.text == "Review this."
        return await offers(client)

    shown = through(hub.start_session(), mode, work)

    assert progress == [(1, 3), (2, 3), (3, 3)]
    assert shown == talk(server.url, SECRET, mode, offers)
    assert (shown["version"], [tool.name for tool in shown["tools"]]) == (version, ["count", "muse", "greet"])
    assert hub.get(installation["path"])["problems"] == []
