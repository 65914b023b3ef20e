"""Forwards a request for one prompt, one resource or the completion of an argument to the server that has it."""

from __future__ import annotations

from gateway.one_url.lists.locating import locate_prompt, locate_resource
from gateway.one_url.request import Request
from gateway.one_url.servers.calls import forward, link_to
from gateway.one_url.wire.errors import INVALID_PARAMS, RpcError
from gateway.protocol.json_parts import value_of

_MAX_REF_BYTES = 64 * 1024


async def get_prompt(request: Request) -> None:
    qualifier, name = await locate_prompt(request, required_text(request, "name"))
    await forward(request, qualifier, request.method, {"name": name} | _kept(request, "arguments"))


async def read_resource(request: Request) -> None:
    qualifier, uri = locate_resource(request, required_text(request, "uri"))
    await forward(request, qualifier, request.method, {"uri": uri})


async def complete(request: Request) -> bytes | None:
    given = request.params.get("ref")
    match value_of(given) if given is not None and len(given) <= _MAX_REF_BYTES else None:
        case {"type": "ref/prompt", "name": str(shown)}:
            qualifier, name = await locate_prompt(request, shown)
            ref = {"type": "ref/prompt", "name": name}
        case {"type": "ref/resource", "uri": str(shown)}:
            qualifier, uri = locate_resource(request, shown)
            ref = {"type": "ref/resource", "uri": uri}
        case _:
            raise RpcError(INVALID_PARAMS, "params.ref must be a ref/prompt with a name, or a ref/resource with a uri.")
    request.is_forwarded = True
    link = await link_to(request, qualifier, to_send=request.method)
    # The one URL offers completions for all of its servers. Before 2025-03-26 there was no capability for them.
    if "completions" not in link.capabilities and link.version >= "2025-03-26":
        request.is_forwarded = False
        return request.result({"completion": {"values": []}})
    await forward(request, qualifier, request.method, {"ref": ref} | _kept(request, "argument", "context"))
    return None


def required_text(request: Request, name: str) -> str:
    if not (text := request.text(name)):
        raise RpcError(INVALID_PARAMS, f"{request.method} needs params.{name}.")
    return text


def _kept(request: Request, *names: str) -> dict[str, object]:
    return {name: request.params[name] for name in names if name in request.params}
