"""Runs one request's handler, and sees that the request is answered and recorded however that ends."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from msgspec import Raw

from formats.text import quoted_line
from gateway.limits.memory import Reservation
from gateway.limits.rates import OWN_REQUESTS_A_MINUTE
from gateway.one_url.front.methods import LEGACY, MODERN
from gateway.one_url.request import Handler, Request
from gateway.one_url.wire.errors import METHOD_NOT_FOUND, RpcError
from gateway.protocol.error_replies import whole_reply
from gateway.protocol.json_parts import encode
from gateway.protocol.messages import TOOL_CALL, BadRequest
from gateway.records.outcomes import OK
from gateway.steps.send import LAST_WORDS_SECONDS
from policy.failures.denial import Denial


async def handle(request: Request) -> None:
    """Raises a Denial that is still to be told."""
    exchange, handler = request.exchange, _handler_of(request)
    cancellable, key = request.state.cancellable, None
    if request.id is not None and not request.client.is_modern:
        key = request.client.id or request.session.subject, exchange.messages[0].id
        cancellable.setdefault(key, []).append(request)
    try:
        result = await handler(request) if handler else None
        if not (request.id is None or request.is_answered or (exchange.is_listening and result is None)):
            await _answer(request, request.id, result or b"{}")
    finally:
        if key:
            cancellable[key].remove(request)
            if not cancellable[key]:
                del cancellable[key]


def _handler_of(request: Request) -> Handler | None:
    """None for a notification that the Hub drops."""
    is_modern = request.client.is_modern
    if request.method not in (TOOL_CALL, "", "notifications/cancelled"):
        request.process.rates.spend_own(request.session.subject, OWN_REQUESTS_A_MINUTE)
    handler = (MODERN if is_modern else LEGACY).get(request.method)
    if request.exchange.http_method != "POST":
        if handler is None:
            raise BadRequest("The one URL offers no such stream.", 405)
    elif request.id is not None and (handler is None or request.method in ("GET", "DELETE")):
        sentence = f"The one URL has no method {quoted_line(request.method)} in MCP {request.client.version}."
        raise RpcError(METHOD_NOT_FOUND, sentence, status=404 if is_modern else 200)
    return handler


async def _answer(request: Request, request_id: Raw, result: bytes) -> None:
    exchange = request.exchange
    if (message_id := exchange.messages[0].id) is not None:
        exchange.observed.answers[message_id] = OK
    memory = Reservation(exchange.allowance.memory)
    try:
        # A list may be megabytes, which stay here until the client has read them.
        memory.resize(len(result))
        request.is_answered = True
        await request.reply.answer_with_result(bytes(request_id), result)
    finally:
        memory.resize(0)


async def tell_failure(request: Request, denial: Denial) -> None:
    """For a request that has an id. Some clients give up a server at a failing status, and so would lose all."""
    if request.is_answered or request.is_cancelled:
        return
    status, headers, body = whole_reply(denial, request.exchange.messages, False)
    if isinstance(denial, RpcError):
        body = encode({"jsonrpc": "2.0", "id": request.id, "error": denial.as_json()})
    elif status != 401:
        status = 200
    request.reply.headers += [header for header in headers if header[0] == b"hub-error"]
    with suppress(TimeoutError):
        async with asyncio.timeout(LAST_WORDS_SECONDS):
            await request.answer(body, status)
