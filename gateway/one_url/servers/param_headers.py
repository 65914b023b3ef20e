"""The Mcp-Param headers of MCP 2026-07-28, which repeat the arguments that a tool's schema marks."""

from __future__ import annotations

from typing import Any

from mcp.shared import inbound
from msgspec import Raw

from gateway.limits.pacing import Sliced
from gateway.one_url.request import Request
from gateway.one_url.wire.errors import INVALID_PARAMS, RpcError
from gateway.protocol.json_parts import encode, is_object
from gateway.protocol.messages import HEADER_MISMATCH
from gateway.protocol.outer_json import OuterJsonReader, TooManyParts

# Many servers and proxies refuse a request whose headers are larger in all.
MAX_HEADER_BYTES = 16 * 1024
_READER = OuterJsonReader(is_strict=True)

_Marked = dict[tuple[str, ...], str]


async def check_clients_headers(request: Request, tool: dict[str, Any], arguments: object) -> None:
    if marked := _marked(tool):
        values = await request.exchange.allowance.pacer.run(_marked_values(marked, arguments))
        if refused := inbound.validate_mcp_param_headers(tool["inputSchema"], values, request.exchange.headers):
            raise RpcError(HEADER_MISMATCH, f"The {refused.message}.", status=400)


async def headers_for_server(request: Request, tool: dict[str, Any], arguments: object) -> dict[str, str]:
    """Always made from the body, since a legacy client and `call_tool` send none."""
    if not (marked := _marked(tool)):
        return {}
    values = await request.exchange.allowance.pacer.run(_marked_values(marked, arguments))
    try:
        headers = {name.lower(): value for name, value in inbound.mcp_param_headers(marked, values).items()}
    except UnicodeEncodeError:
        raise RpcError(INVALID_PARAMS, "An argument that goes in a header holds half of a surrogate pair.") from None
    if sum(map(len, headers.values())) > MAX_HEADER_BYTES:
        raise _too_long()
    return headers


def _marked(tool: dict[str, Any]) -> _Marked:
    schema = tool.get("inputSchema")
    return inbound.x_mcp_header_map(schema) if inbound.find_invalid_x_mcp_header(schema) is None else {}


def _marked_values(marked: _Marked, arguments: object) -> Sliced[dict[str, Any]]:
    """The arguments, with only what leads to the marked ones."""
    text = arguments if isinstance(arguments, Raw) else Raw(encode(arguments))
    if not is_object(text):
        return {}
    try:
        return _picked((yield from _READER.read(text, levels=max(map(len, marked)))), list(marked))
    except (ValueError, RecursionError, TooManyParts):
        raise RpcError(INVALID_PARAMS, "The arguments have too many keys, or are not standard JSON.") from None


def _picked(pairs: tuple[tuple[str, Any], ...], paths: list[tuple[str, ...]]) -> dict[str, Any]:
    """Refuses keys that a server could read otherwise than its header says."""
    names = {path[0] for path in paths}
    given, picked, folded = dict(pairs), {}, {name.casefold() for name in names}
    if len(given) < len(pairs) or any(key.casefold() in folded for key in given.keys() - names):
        raise RpcError(
            INVALID_PARAMS, "The arguments repeat a key, or spell one that goes in a header in another case."
        )
    for name in names & given.keys():
        value, deeper = given[name], [path[1:] for path in paths if path[0] == name and path[1:]]
        if type(value) is tuple:
            value = _picked(value, deeper) if deeper else {}
        elif isinstance(value, Raw) and bytes(memoryview(value)[:1]) == b'"':
            raise _too_long()
        picked[name] = value
    return picked


def _too_long() -> RpcError:
    return RpcError(INVALID_PARAMS, f"The arguments that go in headers may be {MAX_HEADER_BYTES // 1024} KiB in all.")
