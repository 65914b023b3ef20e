"""The one URL's tools/list and tools/call."""

from __future__ import annotations

from gateway.one_url.listening.events import TOOLS
from gateway.one_url.listening.fingerprints import note_listed
from gateway.one_url.request import Request
from gateway.one_url.servers.calls import forward
from gateway.one_url.servers.param_headers import check_clients_headers
from gateway.one_url.tools import listing
from gateway.one_url.tools.resolving import OwnResult, resolve_call
from gateway.protocol.messages import TOOL_CALL, Message


async def list_tools(request: Request) -> bytes:
    if not (cursor := request.text("cursor")):
        await note_listed(request, TOOLS)
    return await listing.list_tools(
        request.state.tool_lists, request.exchange, cursor, is_modern=request.client.is_modern
    )


async def call_tool(request: Request) -> bytes | None:
    exchange, is_modern, arguments = request.exchange, request.client.is_modern, request.params.get("arguments")
    message = exchange.messages[0]
    name, lists = message.name or "", request.state.tool_lists
    found = await resolve_call(request.process, lists, exchange, name, arguments, is_modern=is_modern)
    if isinstance(found, OwnResult):
        exchange.qualifier, exchange.messages = found.qualifier, [Message(TOOL_CALL, message.id, found.tool)]
        return found.result
    tool = found.definition if found.has_header_params else None
    # Through `call_tool`, the schema that the client knows marks no argument.
    if is_modern and tool and found.arguments is arguments:
        await check_clients_headers(request, tool, arguments)
    # The params are made anew from what policy will read, so nothing else of the client's can reach the server.
    params = {"name": found.name} if found.arguments is None else {"name": found.name, "arguments": found.arguments}
    await forward(request, found.qualifier, TOOL_CALL, params, tool)
    return None
