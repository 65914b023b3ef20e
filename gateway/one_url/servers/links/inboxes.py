"""Sorts the messages of a stream on the HTTP+SSE transport, which all of a link's requests share."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from gateway.exchange import Exchange
from gateway.one_url.servers.messages import ServerMessage
from gateway.protocol.json_parts import paced_members, value_of
from policy.failures.denial import Denial

# Past either, a client that has stopped reading loses all but its answer, so that it holds up no other.
_MAX_WAITING_MESSAGES, _MAX_WAITING_BYTES = 1000, 1024 * 1024
_ABOUT_A_CALL = ("notifications/message", "notifications/cancelled", "notifications/elicitation/complete")


class Inbox:
    def __init__(self) -> None:
        self._queue, self._size = asyncio.Queue[ServerMessage | Denial | None](), 0

    def offer(self, message: ServerMessage) -> bool:
        has_room = self._queue.qsize() < _MAX_WAITING_MESSAGES and self._size < _MAX_WAITING_BYTES
        if has_room:
            self.put(message)
        return has_room

    def put(self, item: ServerMessage | Denial | None) -> None:
        """A Denial says why the stream ended. None only wakes the reader."""
        self._size += item.size if isinstance(item, ServerMessage) else 0
        self._queue.put_nowait(item)

    async def get(self) -> ServerMessage | None:
        if isinstance(item := await self._queue.get(), Denial):
            raise item
        self._size -= item.size if item else 0
        return item


class Inboxes:
    def __init__(self, exchange: Exchange, *, is_shared: bool) -> None:
        # The GET that holds the stream.
        self.exchange, self._is_shared = exchange, is_shared
        self.ended_by: Denial | None = None
        # Is given what the server says has changed, since the client's stream may be on another process.
        self.on_change: Callable[[ServerMessage], Awaitable[None]] | None = None
        self._of_calls: dict[str, Inbox] = {}
        self._of_listeners: list[Inbox] = []

    @contextmanager
    def opened(self, request_id: str) -> Iterator[Inbox]:
        """With no id, for what belongs to no call."""
        if self.ended_by:
            raise self.ended_by
        inbox = Inbox()
        if request_id:
            self._of_calls[request_id] = inbox
        else:
            self._of_listeners.append(inbox)
        try:
            yield inbox
        finally:
            if request_id:
                self._of_calls.pop(request_id, None)
            else:
                self._of_listeners.remove(inbox)

    async def sort(self, message: ServerMessage) -> bool:
        """Returns whether anyone took the message."""
        if not message.method:
            if inbox := self._of_calls.pop(str(message.id), None):
                inbox.put(message)
            return inbox is not None
        if message.method == "notifications/progress":
            params = await paced_members(message.params, self.exchange.allowance.pacer)
            inbox = self._of_calls.get(str(value_of(params.get("progressToken"))))
            return inbox is not None and inbox.offer(message)
        if message.id is None and message.method not in _ABOUT_A_CALL:
            if self.on_change:
                await self.on_change(message)
            return True
        # Nothing says which call these belong to, which matters only if the calls may be different clients'.
        calls = list(self._of_calls.values())
        if self._is_shared:
            return len(calls) == 1 and calls[0].offer(message)
        return any(inbox.offer(message) for inbox in [*reversed(calls), *self._of_listeners])

    def end(self, why: Denial) -> None:
        self.ended_by = why
        for inbox in [*self._of_calls.values(), *self._of_listeners]:
            inbox.put(why)
