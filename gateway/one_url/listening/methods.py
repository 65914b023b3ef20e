"""How a client begins to listen: a legacy one by GET, and a modern one by `subscriptions/listen`."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from msgspec import Raw

from gateway.one_url.listening.client_stream import LEFT, ClientStream
from gateway.one_url.listening.events import ACKNOWLEDGED, LISTS
from gateway.one_url.listening.feeds import Feed
from gateway.one_url.listening.listeners import STREAM
from gateway.one_url.listening.subscriptions import (
    MAX_SUBSCRIPTIONS,
    READY_WITHIN_SECONDS,
    UNSUBSCRIBE,
    Subscription,
    Subscriptions,
    name_of_link,
    too_many,
)
from gateway.one_url.lists.locating import locate_resource
from gateway.one_url.request import Request
from gateway.one_url.servers.calls import ask
from gateway.one_url.servers.links.link import Link
from gateway.one_url.uris import MAX_URI_LENGTH
from gateway.one_url.wire.errors import INVALID_PARAMS, RpcError
from gateway.protocol.json_parts import is_object, sliced_items, value_of
from gateway.protocol.outer_json import first_byte
from gateway.steps.authorize import refuse_stream_near_file_limit
from policy.failures.denial import Denial

# An acknowledgement waits so long for the servers at which nothing is subscribed to, and a new link for its feed.
_BRIEF_WAIT_SECONDS = 1


async def listen_by_get(request: Request) -> None:
    stream, notes, client = ClientStream(request, set(LISTS), None), request.state.notes, request.client.id
    with _held(request, stream):
        try:
            if client:
                # Written first, so a link that another process opens now is either found, or waits for this stream.
                notes.post(client, STREAM, stream.opened_at, lasts=True)
                await notes.pass_on()
            await stream.begin()
            await _serve(stream, request.reply.keep_alive)
        finally:
            if notes.lasting(client, STREAM) == stream.opened_at:
                notes.post(client, STREAM, "", lasts=True)


async def listen_by_request(request: Request) -> None:
    if not is_object(request.params.get("notifications")):
        raise RpcError(INVALID_PARAMS, "subscriptions/listen needs params.notifications, an object.", status=400)
    wanted = await request.members(request.params["notifications"])
    lists = {name for name in LISTS if value_of(wanted.get(f"{name}ListChanged")) is True}
    stream = ClientStream(request, lists, await _subscriptions_in(request, wanted.get("resourceSubscriptions")))
    with _held(request, stream):
        try:
            await stream.begin()
            await _serve(stream, partial(_acknowledge, request, stream, lists))
        finally:
            for feed in stream.feeds.values():
                if feed.shares_session:
                    request.state.links.background.start(object(), partial(_leave, request, feed))


async def on_new_link(request: Request, qualifier: str, link: Link) -> None:
    """Has the client's stream listen before the link's first call, whose server may ask the client something there."""
    listeners = request.state.listeners
    if link.inboxes:
        pacer = request.exchange.allowance.pacer
        link.inboxes.on_change = partial(listeners.publish_from, request.audience, qualifier, pacer)
    # A stream knows of the links that it opens itself.
    if not request.exchange.is_listening and (
        link.client_id or link.address.session_id or listeners.of(request.audience)
    ):
        # A list has a short deadline, and opens all of the Session's links at once.
        may_ask = link.client_id and link.address.session_id and not request.method.endswith("/list")
        seconds = _BRIEF_WAIT_SECONDS if may_ask else 0
        await listeners.have_watch(request.audience, [qualifier, name_of_link(link), secrets.token_hex(8)], seconds)


@contextmanager
def _held(request: Request, stream: ClientStream) -> Iterator[None]:
    refuse_stream_near_file_limit()
    with request.state.listeners.holding(stream):
        try:
            yield
        finally:
            stream.stop()


async def _serve(stream: ClientStream, first: Callable[[], Awaitable[None]]) -> None:
    """Writes in a task of its own, so that a client that does not read still loses its stream with its Session."""

    async def write() -> None:
        await first()
        await stream.outbox.send_for_ever()

    writing = asyncio.create_task(write())
    try:
        await stream.watch_for_ever()
    finally:
        writing.cancel()


async def _subscriptions_in(request: Request, listed: Raw | None) -> Subscriptions:
    """Without those that lead to no server, which the acknowledgement then leaves out."""
    if listed is None or bytes(memoryview(listed)[:4]) == b"null":
        return {}
    items = await request.exchange.allowance.pacer.run(sliced_items(listed))
    if len(items) > MAX_SUBSCRIPTIONS:
        raise too_many()
    if first_byte(listed) != b"[" or any(first_byte(item) != b'"' for item in items):
        raise RpcError(INVALID_PARAMS, "resourceSubscriptions must be a list of URIs.", status=400)
    found: Subscriptions = {}
    for shown in filter(None, map(value_of, items)):
        with suppress(RpcError):
            qualifier, uri = locate_resource(request, shown)
            if len(uri) <= MAX_URI_LENGTH:
                found.setdefault(qualifier, {})[uri] = Subscription(shown)
    return found


async def _acknowledge(request: Request, stream: ClientStream, lists: set[str]) -> None:
    """Once the servers listen too, since a client may take it that every later change will reach it."""
    subscribed = [feed for qualifier, feed in stream.feeds.items() if qualifier in stream.subscriptions]
    await asyncio.gather(
        _until_settled(stream.feeds.values(), _BRIEF_WAIT_SECONDS), _until_settled(subscribed, READY_WITHIN_SECONDS)
    )
    honoured: dict[str, object] = {f"{name}ListChanged": True for name in LISTS if name in lists}
    uris = [
        subscription.shown
        for feed in subscribed
        for uri, subscription in stream.subscriptions[feed.server.qualifier].items()
        if not (uri in feed.refused or feed.server.tools_only)
    ]
    honoured |= {"resourceSubscriptions": uris} if uris else {}
    await request.reply.send(stream.outbox.message(ACKNOWLEDGED, {"notifications": honoured}))


async def _until_settled(feeds: Iterable[Feed], seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            for feed in list(feeds):
                await feed.is_settled.wait()


async def _leave(request: Request, feed: Feed) -> None:
    """At a legacy server. The Session's other streams share that MCP session, and subscribe again if they need to."""
    listeners, qualifier = request.state.listeners, feed.server.qualifier
    with suppress(Denial):
        for uri in list(feed.sent):
            if not any(other.is_subscribed(qualifier, uri) for other in listeners.of(request.audience)):
                await ask(request, qualifier, UNSUBSCRIBE, {"uri": uri})
    await listeners.have_watch(request.audience, [qualifier, LEFT, secrets.token_hex(8)], 0)
