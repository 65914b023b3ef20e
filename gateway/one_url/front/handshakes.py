"""How a client begins and ends with the one URL. No server is asked anything for its beginning."""

from __future__ import annotations

import asyncio

from gateway.one_url.clients.client import mcp_session_id, new_client
from gateway.one_url.listening.subscriptions import forget_subscriptions
from gateway.one_url.request import Request
from gateway.one_url.state import ENDED
from gateway.one_url.tools.listing import server_instructions
from gateway.one_url.wire.errors import INVALID_PARAMS, RpcError
from gateway.one_url.wire.versions import ALL_VERSIONS, HUB_INFO, LEGACY_VERSIONS
from gateway.protocol import headers
from gateway.protocol.json_parts import value_of
from gateway.protocol.messages import BadRequest

CAPABILITIES: dict[str, object] = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
# The servers go on being told after this, but one that is slow does not keep a client from closing.
_WAIT_FOR_SERVERS_SECONDS = 1


async def initialize(request: Request) -> bytes:
    if (offered := request.text("protocolVersion")) is None:
        raise RpcError(INVALID_PARAMS, "initialize needs params.protocolVersion.")
    version = offered if offered in LEGACY_VERSIONS else LEGACY_VERSIONS[-1]
    result = {"protocolVersion": version, "serverInfo": HUB_INFO} | await _description(request)
    client = new_client(version, value_of(request.params.get("capabilities")))
    request.state.notes.add(client.id, {})
    request.reply.headers.append((headers.SESSION_ID.encode(), mcp_session_id(request.session.id, client).encode()))
    return request.result(result)


async def discover(request: Request) -> bytes:
    return request.result({"supportedVersions": ALL_VERSIONS} | await _description(request), is_cacheable=True)


async def ping(request: Request) -> bytes:
    return request.result({})


async def end_mcp_session(request: Request) -> None:
    if not request.client.id:
        raise BadRequest("DELETE needs the Mcp-Session-Id of the MCP session that it ends.")
    closing = await request.state.links.close_at_servers(request.exchange, request.client)
    await forget_subscriptions(request)
    request.state.notes.post(request.client.id, ENDED, lasts=True)
    if closing:
        await asyncio.wait(closing, timeout=_WAIT_FOR_SERVERS_SECONDS)
    await request.exchange.reply.whole(204, headers.own(), b"")


async def _description(request: Request) -> dict[str, object]:
    instructions = await server_instructions(request.state.tool_lists, request.exchange)
    return {"capabilities": CAPABILITIES} | ({"instructions": instructions} if instructions else {})
