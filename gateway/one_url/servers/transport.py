"""Sends an authorized request to an address at a server, and sees it through to its answer as a client would."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import partial

from mcp.shared.inbound import encode_header_value

from gateway.exchange import Authorized, Exchange
from gateway.limits.delayed_timers import Timers
from gateway.limits.memory import UNCOUNTED_BYTES, Reservation
from gateway.one_url.servers.inner import inner_exchange, take_steps
from gateway.one_url.servers.links.inboxes import Inboxes
from gateway.one_url.servers.links.link import Address
from gateway.one_url.servers.replies import Receiver, ServerReply
from gateway.one_url.wire.versions import MODERN_VERSION, VERSION_HEADER
from gateway.process_state import ProcessState
from gateway.protocol.headers import SESSION_ID
from gateway.protocol.json_parts import encode
from gateway.protocol.messages import Message
from gateway.steps.send import sender_for
from policy.failures.denial import Code, Denial

# For a notification or an answer, which a server only has to accept.
TELL_WITHIN_SECONDS = 10
# A server should end its stream with the answer, and then its connection is used again.
_END_WITHIN_SECONDS = 1
# Tries in a row that bring no new event.
_MAX_VAIN_RESUMPTIONS = 5
_DEFAULT_RETRY_SECONDS, _LEAST_RETRY_SECONDS = 0.5, 0.05
_POST = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
_GET = {"accept": "text/event-stream"}


def address_to(
    process: ProcessState, exchange: Exchange, authorized: Authorized, address: Address, body: bytes
) -> None:
    headers = exchange.headers = (_POST if body else _GET).copy()
    exchange.body, exchange.query = body, address.query.encode()
    if len(body) > UNCOUNTED_BYTES:
        exchange.body_memory = exchange.body_memory or Reservation(exchange.allowance.memory)
        exchange.body_memory.resize(len(body))
    if address.version:
        headers[VERSION_HEADER] = address.version
    if address.version == MODERN_VERSION:
        message = exchange.messages[0]
        headers["mcp-method"] = message.method
        if message.name is not None:
            headers["mcp-name"] = encode_header_value(message.name.encode(errors="replace").decode())
    if address.session_id:
        headers[SESSION_ID], ids = address.session_id, authorized.route.session_ids
        exchange.mcp_session, exchange.cookies = process.cookies.of_session_id(address.session_id, ids)


async def deliver(process: ProcessState, exchange: Exchange, authorized: Authorized, inboxes: Inboxes | None) -> None:
    """After `address_to`. The server's messages go to the receiver of the exchange's reply."""
    reply = exchange.reply
    assert isinstance(reply, ServerReply)
    if exchange.is_listening:
        return await sender_for(process, exchange).send(exchange, authorized)
    if inboxes:
        return await _through_stream(process, exchange, authorized, inboxes, reply.receiver)

    def start_end_timer() -> Timers:
        return [asyncio.get_running_loop().call_later(_END_WITHIN_SECONDS, exchange.interrupt, None)]

    reply.on_answer = partial(process.timers.add, start_end_timer)
    if not reply.receiver.id:
        # No answer is due, so the status says all.
        reply.receiver.on_begun = reply.on_answer
    try:
        await _send_or_break_off(process, exchange, authorized, reply)
        if reply.last_event_id and reply.receiver.id and not reply.receiver.is_answered:
            await _resume(process, exchange, authorized, reply)
    finally:
        reply.on_answer = None
        process.timers.remove(start_end_timer)
    return None


async def tell(
    process: ProcessState,
    outer: Exchange,
    qualifier: str,
    address: Address,
    message: dict[str, object] | None,
    *,
    is_counted: bool = False,
) -> Denial | None:
    """Sends a notification or an answer, or with None the DELETE that ends an MCP session. Returns what went wrong."""
    sent = "DELETE" if message is None else Message(str(message.get("method", "")), None)
    inner = inner_exchange(outer, qualifier, sent, Receiver(), is_counted=is_counted)

    async def sending(exchange: Exchange, authorized: Authorized) -> None:
        address_to(process, exchange, authorized, address, encode({"jsonrpc": "2.0"} | message) if message else b"")
        await deliver(process, exchange, authorized, None)

    with suppress(TimeoutError):
        async with asyncio.timeout(None if is_counted else TELL_WITHIN_SECONDS):
            if (denial := await take_steps(process, outer, inner, sending)) or inner.observed.status < 400:
                return denial
            return Denial(Code.SERVER_ERROR, f"{qualifier} refused the message with HTTP {inner.observed.status}.")
    return Denial(Code.UNREACHABLE, f"{qualifier} did not take a message within {TELL_WITHIN_SECONDS} s.")


async def _send_or_break_off(
    process: ProcessState, exchange: Exchange, authorized: Authorized, reply: ServerReply
) -> None:
    """A stream that ends early is no failure yet if its events are numbered."""
    try:
        await sender_for(process, exchange).send(exchange, authorized)
    except Denial as denial:
        is_resumable = reply.last_event_id and not reply.is_in_large_message and exchange.observed.status < 400
        if not (is_resumable and denial.code == Code.UNREACHABLE):
            raise


async def _resume(process: ProcessState, exchange: Exchange, authorized: Authorized, reply: ServerReply) -> None:
    """Asks for the rest of the stream with GET, which runs nothing again."""
    exchange.http_method, vain_tries = "GET", 0
    kept = {name: value for name, value in exchange.headers.items() if name in (VERSION_HEADER, SESSION_ID)}
    try:
        while not reply.receiver.is_answered:
            if vain_tries >= _MAX_VAIN_RESUMPTIONS or reply.status >= 400 or kept[VERSION_HEADER] == MODERN_VERSION:
                raise Denial(Code.UNREACHABLE, f"{authorized.permit.policy.label} ended its stream without an answer.")
            wait = _DEFAULT_RETRY_SECONDS if reply.retry_seconds is None else reply.retry_seconds
            await asyncio.sleep(max(wait, _LEAST_RETRY_SECONDS))
            exchange.headers = _GET | kept | {"last-event-id": (resumed_from := reply.last_event_id)}
            reply.is_done = False
            await _send_or_break_off(process, exchange, authorized, reply)
            # A server that is polled says so by `retry`, and may have nothing new for as long as the deadline allows.
            is_polled = reply.retry_seconds is not None and reply.is_done
            vain_tries = 0 if is_polled or reply.last_event_id != resumed_from else vain_tries + 1
    finally:
        # Whatever became of the GET, the POST was taken and may have run.
        exchange.was_sent, exchange.observed.status, reply.status = True, 200, 200


async def _through_stream(
    process: ProcessState, exchange: Exchange, authorized: Authorized, inboxes: Inboxes, receiver: Receiver
) -> None:
    memory = Reservation(exchange.allowance.memory)
    with inboxes.opened(receiver.id) as inbox:
        posting = asyncio.create_task(sender_for(process, exchange).send(exchange, authorized))
        posting.add_done_callback(lambda _: inbox.put(None))
        try:
            while not receiver.is_answered:
                if message := await inbox.get():
                    memory.resize(message.size)
                    await receiver.take(message)
                else:
                    posting.result()
            await posting
        except Denial:
            # The stream has ended, and a POST that is still under way may yet go out.
            exchange.was_sent = exchange.was_sent or not posting.done()
            raise
        finally:
            memory.resize(0)
            if not posting.cancel() and not posting.cancelled():
                posting.exception()
            if exchange.stream:
                exchange.stream.give_up_on(exchange.messages)
