"""A held call's client at a server's own URL, where the Gateway is otherwise only a proxy."""

from __future__ import annotations

from functools import partial

from msgspec import Raw

from gateway.exchange import Authorized, Exchange
from gateway.held.calls import cancellation_key
from gateway.legacy_sse.message_urls import open_message_url
from gateway.process_state import ProcessState
from gateway.protocol import headers
from gateway.protocol.json_parts import paced_members, value_of
from gateway.protocol.messages import Id, Message
from gateway.protocol.params import open_params
from gateway.protocol.waiting_caller import WaitingCaller
from gateway.rules.carried_reply import CarriedReply
from gateway.senders.legacy_sse import is_to_message_url, require_message_url

_CANCELLED = "notifications/cancelled"


async def caller_at_own_url(process: ProcessState, exchange: Exchange, authorized: Authorized) -> WaitingCaller:
    message = exchange.messages[0]
    params, key = message.params or {}, _key(exchange, message.id)
    meta = await paced_members(_text(message, "_meta"), exchange.allowance.pacer)
    token = None if message.id is None else meta.get("progressToken")
    caller = WaitingCaller(exchange.began_by_clock, exchange.raw_headers, params, token, key, None)
    if authorized.permit.transport == "sse" or is_to_message_url(exchange):
        require_message_url(exchange)
        exchange.stream_id = caller.stream_id = open_message_url(exchange.query, authorized.permit)[0]
        caller.acknowledge = partial(_accept_message, exchange)
        caller.notify = partial(process.streams.notify, caller.stream_id, message)
        if stream := process.streams.here.get(caller.stream_id):
            caller.has_left = lambda: stream.id not in process.streams.here
    elif headers.accepts_events(exchange.headers.get("accept", "")):
        caller.notify = partial(_notify_in_reply, exchange, authorized.permit.policy.label)
    return caller


async def note_cancellations(process: ProcessState, exchange: Exchange) -> bool:
    """Any node may hold the call that a cancellation names. Returns whether there was one, and so a wait."""
    cancellations = [message for message in exchange.messages if message.method == _CANCELLED]
    if not cancellations or exchange.reply.is_the_hubs_own:
        return False
    await exchange.allowance.pacer.run(open_params(exchange.body, exchange.messages))
    request_ids = [value_of(_text(message, "requestId")) for message in cancellations]
    await process.held_calls.note_cancelled(*(_key(exchange, each) for each in request_ids if isinstance(each, Id)))
    return True


def _key(exchange: Exchange, request_id: Id | None) -> str:
    assert exchange.session
    client = exchange.qualifier, exchange.headers.get(headers.SESSION_ID), exchange.query.decode("latin-1")
    return cancellation_key(exchange.session.id, client, request_id)


def _text(message: Message, key: str) -> Raw | None:
    return value if isinstance(value := (message.params or {}).get(key), Raw) else None


async def _accept_message(exchange: Exchange) -> None:
    """A client of the HTTP+SSE transport may send nothing more, not even a cancellation, until it has the 202."""
    if not exchange.reply.is_started:
        exchange.is_accepted_early = True
        await exchange.reply.whole(202, headers.own(), b"")


async def _notify_in_reply(exchange: Exchange, server: str, notification: bytes) -> None:
    if not isinstance(exchange.reply, CarriedReply):
        exchange.reply = CarriedReply(exchange.reply, exchange.messages[0], server, exchange.allowance.pacer)
    await exchange.reply.notify(notification)
