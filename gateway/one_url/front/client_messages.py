"""What a legacy client sends that awaits no answer: cancellations, its answers to servers, and their progress."""

from __future__ import annotations

import json
from functools import partial

from gateway.one_url.request import Request
from gateway.one_url.servers.calls import link_to
from gateway.one_url.servers.server_requests import WayBack, way_back
from gateway.one_url.servers.transport import tell
from gateway.one_url.state import CANCELLED
from gateway.protocol.json_parts import value_of
from gateway.protocol.messages import BadRequest, Id
from policy.failures.denial import Denial


async def cancel(request: Request) -> None:
    if not isinstance(request_id := value_of(request.params.get("requestId")), Id):
        return
    if request.client.id:
        request.state.notes.post(request.client.id, CANCELLED, json.dumps(request_id))
    else:
        request.state.cancel(request.session.subject, json.dumps(request_id))
    await cancel_held_call(request)


async def cancel_held_call(request: Request) -> None:
    """A modern client cancels by closing its request. One that sends this instead must still not spend a yes."""
    if isinstance(request_id := value_of(request.params.get("requestId")), Id):
        await request.process.held_calls.note_cancelled(request.cancellation_key(request_id))


async def pass_answer(request: Request) -> None:
    if (way := way_back(request.session.id, request.client, request.message.get("id"))) is None:
        raise BadRequest("This answers no request that a server has made of this client.")
    answer: dict[str, object] = {key: request.message[key] for key in ("result", "error") if key in request.message}
    await _pass(request, way, {"id": way.id, **answer})


async def pass_progress(request: Request) -> None:
    if way := way_back(request.session.id, request.client, request.params.get("progressToken")):
        params = {key: request.params[key] for key in ("progress", "total", "message") if key in request.params}
        await _pass(request, way, {"method": request.method, "params": params | {"progressToken": way.id}})


async def pass_roots_change(request: Request) -> None:
    async def tell_server(qualifier: str) -> None:
        if not (link := await link_to(request, qualifier)).is_modern:
            await tell(request.process, request.exchange, qualifier, link.address, {"method": request.method})

    links = request.state.links
    if "roots" in request.client.capabilities:
        for qualifier in await links.qualifiers_in_use(request.session, request.client):
            links.background.start(("roots", request.client.id, qualifier), partial(tell_server, qualifier))


async def _pass(request: Request, way: WayBack, message: dict[str, object]) -> None:
    request.is_forwarded = True
    if denial := await tell(request.process, request.exchange, way.qualifier, way.address, message, is_counted=True):
        # Only the code and the words: a 404 about the server's MCP session would be taken for the client's own.
        raise Denial(denial.code, denial.sentence)
