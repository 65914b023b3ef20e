"""The relay that Codex starts for an sse server."""

import sys

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.support.hub import SECRET
from tests.support.marketplace import plugin, remote
from tests.support.mcp_server import SseMcpServer


@pytest.fixture
def server(closing):
    return closing(SseMcpServer())


def test_codex_reaches_an_sse_server_through_the_gateway_and_hears_why_when_it_cannot(hubctl, hub, team, server):
    team.has({"old": plugin(servers={"old": remote(server.url, token="KEY", type="sse")})}, secrets={"KEY": SECRET})
    given = hubctl.launch("run", "codex", "--keep")
    relay = given.codex_settings["mcp_servers"]["plugin_old_old"]
    environment = {name: given.environment[name] for name in relay["env_vars"]}
    started = StdioServerParameters(command=relay["command"], args=relay["args"], env=environment)

    async def call(*names):
        async with Client(started, mode="legacy") as client:
            return [(await client.call_tool(name)).content[0].text for name in names]

    echoed, unknown = anyio.run(call, "echo", "unlisted")

    assert echoed == "echo ran" and "unlisted" in unknown and relay["command"] == sys.executable
    assert [seen.headers["Authorization"] for seen in server.calls] == [f"Bearer {SECRET}"]

    hub.post(f"sessions/{hub.all('sessions/')[0]['id']}/end/")
    with pytest.RaisesGroup(pytest.RaisesExc(MCPError, match="Session"), flatten_subgroups=True, allow_unwrapped=True):
        anyio.run(call, "echo")
