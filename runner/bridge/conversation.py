"""One MCP session under one key, or a key's requests that have none. It has a process only while it needs one."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from formats.hosted.runner_api import Fault
from runner.bridge import messages
from runner.bridge.calls import Audience, Call, Kind
from runner.bridge.connection import Connection
from runner.bridge.messages import CANCELLED, LISTEN, Message, canonical, raw_at
from runner.bridge.replies import Reply
from runner.faults import FaultError, no_lease
from runner.leases.launched import Launched

Opening = Callable[[], Coroutine[Any, Any, Connection]]


class Conversation:
    def __init__(self, kind: Kind) -> None:
        self.audience = Audience(kind)
        self._connection: Connection | None = None
        self._opening: asyncio.Task[Connection] | None = None

    @property
    def running(self) -> Connection | None:
        return self._connection if self._connection and self._connection.process.is_usable else None

    @property
    def is_unused(self) -> bool:
        audience = self.audience
        return not (self.running or self._opening or audience.waiting or audience.streams or audience.listens)

    async def open(self, opening: Opening) -> Connection:
        """Those who come while a process starts wait for that one. The start goes on if they hang up."""
        if self._opening is None:
            self._opening = asyncio.create_task(opening())
            self._opening.add_done_callback(self._after_opening)
        await asyncio.wait([started := self._opening])
        return started.result()

    async def send(self, calls: list[Call], launched: Launched, opening: Opening) -> None:
        """If this raises, none of the calls has reached the server.

        Nothing is awaited between finding a usable process and making it busy, so it can't be stopped in between.
        """
        connection = self.running
        if connection is None or connection.process.is_congested:
            waiting = self.audience.waiting
            waiting += calls
            try:
                connection = await self._wait_for_process(launched, opening)
            finally:
                # The others have been cancelled meanwhile.
                calls = [call for call in calls if call in waiting]
                for call in calls:
                    waiting.remove(call)
        for call in calls:
            if call.message.method == LISTEN:
                self.audience.listens.append(call)
            connection.send(call)

    def release(self, call: Call) -> None:
        """For when the call's reply has ended, or its client has hung up. Without an MCP session, that cancels it."""
        if call.withdraw:
            call.withdraw(self.audience.kind is not Kind.SESSION)
        if call in self.audience.listens:
            self.audience.listens.remove(call)

    async def tell(self, message: Message) -> None:
        """Passes on a notification or an answer, but starts no process for it."""
        if message.method == CANCELLED:
            self._cancel(canonical(raw_at(message.params, "requestId")))
            return
        # It may answer a process that is still being told of its subscriptions.
        if self._opening:
            await asyncio.wait([self._opening])
        # The runner has sent notifications/initialized itself.
        if message.method != "notifications/initialized" and (connection := self.running):
            await connection.process.wait_for_room()
            if message.method:
                connection.process.write(messages.request(b"", message.method, message.params))
            else:
                connection.unasked.on_answer(message)

    def add_stream(self, stream: Reply) -> None:
        self.audience.streams.append(stream)
        stream.begin_stream()
        if connection := self.running:
            connection.unasked.hand_all_to(stream)

    def end(self, how: str) -> None:
        if connection := self.running:
            connection.process.stop(how, gently=True)
        for reply in [*self.audience.streams, *(listen.reply for listen in self.audience.listens)]:
            reply.end()

    async def _wait_for_process(self, launched: Launched, opening: Opening) -> Connection:
        if connection := self.running:
            await connection.process.wait_for_room()
        if not (connection := self.running):
            connection = await self.open(opening)
            await connection.process.wait_for_room()
        if connection.process.is_usable:
            return connection
        await asyncio.wait([connection.process.ended])
        if launched.is_closed:
            raise no_lease()
        raise FaultError(Fault.CANNOT_START, f"The server ended right after its start. {connection.process.how}")

    def _after_opening(self, opening: asyncio.Task[Connection]) -> None:
        self._opening = None
        if not opening.cancelled() and not opening.exception():
            self._connection = opening.result()
            if self.audience.streams:
                self._connection.unasked.hand_all_to(self.audience.streams[-1])

    def _cancel(self, client_id: bytes) -> None:
        sent = self._connection.calls.values() if self._connection else ()
        named = [call for call in [*self.audience.waiting, *sent] if canonical(call.message.id) == client_id]
        # Clients that share a process may have used the same id, and then it is not known whose call is meant.
        if len(named) != 1:
            return
        call = named[0]
        if call.withdraw:
            call.withdraw(True)
        else:
            self.audience.waiting.remove(call)
        # The server will not answer, but an HTTP request needs a reply.
        call.reply.add_answer(messages.error(call.message.id, messages.REQUEST_CANCELLED, "The request was cancelled."))
