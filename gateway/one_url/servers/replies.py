"""Takes a client's place at the end of the Gateway's relay, and hands on the server's messages one by one."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Protocol

from formats.server_sent_events import is_endpoint
from gateway.exchange import Exchange
from gateway.limits.memory import Reservation
from gateway.limits.pacing import SLICE_BYTES, slices_of
from gateway.one_url.servers.messages import ServerMessage, messages_in
from gateway.protocol.headers import SESSION_ID, RawHeaders
from gateway.protocol.reply import Reply
from gateway.protocol.waiting_caller import WaitingCaller
from gateway.proxy.message_outlines import EventData
from gateway.proxy.relay import HOLD_SCREENED_BYTES, SPOILED_END, sliced_fields_of
from policy.failures.denial import Code, Denial

_EVENT_ID = re.compile(rb"\nid: ?([ -~]{0,1024})(?![^\n])")
_RETRY = re.compile(rb"\nretry: ?(\d{1,9})(?![^\n])")
_EVENT_NAME = re.compile(rb"\nevent:[ \t]*+([^\n]*)")
_SESSION_ID = SESSION_ID.encode()


class Flow(Protocol):
    """Passes on an answer that is too large to hold."""

    async def feed(self, part: bytes) -> None: ...

    async def end(self, *, is_the_answer: bool) -> None: ...


class Receiver:
    """Whoever waits for a server's messages. This one keeps the answer to its request, and drops the rest."""

    # Whether a message is worth holding whole for as long as the Gateway allows, rather than letting it flow.
    wants_whole_messages = True
    # Called once the server has taken the request, and begun its reply.
    on_begun: Callable[[], None] | None = None

    def __init__(self, request_id: str = "") -> None:
        self.id = request_id
        self.answer: ServerMessage | None = None
        self.is_answered = False

    async def take(self, message: ServerMessage) -> None:
        if self.id and not self.is_answered and message.answers(self.id):
            self.answer, self.is_answered = message, True

    def take_endpoint(self, url: bytes) -> None:
        """For the stream of the HTTP+SSE transport."""

    def waiting_caller(self) -> WaitingCaller | None:
        """For a call that is held."""
        return None

    def flow_for(self, start: bytes) -> Flow | None:
        """Given the start of a message that is too large to hold. With None, it is held all the same."""
        return None


class ServerReply(Reply):
    """All that reaches it has been masked and screened."""

    is_the_hubs_own = True

    def __init__(self, receiver: Receiver) -> None:
        super().__init__(_send_nothing)
        self.receiver, self.holds_more = receiver, receiver.wants_whole_messages
        self.exchange: Exchange
        self.status, self.session_id = 0, ""
        # The body of a reply with a failing status.
        self.refusal = b""
        self.last_event_id = ""
        self.retry_seconds: float | None = None
        self.on_answer: Callable[[], None] | None = None
        # Whole events, or with True the parts of a large message. None ends such a message.
        self._added: list[tuple[bytes | None, bool]] = []
        self._large: _LargeMessage | None = None

    @property
    def is_in_large_message(self) -> bool:
        return self._large is not None

    def waiting_caller(self) -> WaitingCaller | None:
        return self.receiver.waiting_caller()

    async def start(self, status: int, headers: RawHeaders) -> None:
        self.is_started, self.status = True, status
        if self.receiver.on_begun and status < 300:
            self.receiver.on_begun()
        for name, value in headers:
            if name == _SESSION_ID:
                self.session_id = value.decode()

    async def whole(self, status: int, headers: RawHeaders, body: bytes) -> None:
        await self.start(status, headers)
        if status >= 400:
            self.refusal = body
        elif body:
            await self._take(body)
        self.is_done = True

    def add(self, data: bytes) -> None:
        self._added.append((data, self.in_mid_event or not self.is_events))

    def end_large_event(self, end: bytes) -> None:
        self._added += [(end, True), (None, True)]
        self.in_mid_event = False

    async def write(self, data: bytes = b"") -> None:
        added, self._added = self._added, []
        for part, is_large in added:
            if is_large:
                await self._take_large(part)
            elif part:
                await self._take_event(part)
        if self.on_answer and self.receiver.is_answered:
            on_answer, self.on_answer = self.on_answer, None
            on_answer()

    async def finish(self, data: bytes = b"") -> None:
        if not self.is_events:
            self.end_large_event(data)
        await self.write()
        self.is_done = True

    def release(self) -> None:
        if self._large:
            self._large.memory.resize(0)

    async def _take(self, data: bytes) -> None:
        for message in await messages_in(data, self.exchange.allowance.pacer):
            await self.receiver.take(message)

    async def _take_event(self, event: bytes) -> None:
        data, others = await self.exchange.allowance.pacer.run(sliced_fields_of(event))
        if others != b"\nevent: message" and len(others) <= SLICE_BYTES:
            if found := _EVENT_ID.search(others):
                self.last_event_id = found[1].decode()
            if found := _RETRY.search(others):
                self.retry_seconds = int(found[1]) / 1000
            if is_endpoint(others):
                return self.receiver.take_endpoint(data)
            if (found := _EVENT_NAME.search(others)) and found[1].strip() not in (b"", b"message"):
                return None
        return await self._take(data) if data else None

    async def _take_large(self, part: bytes | None) -> None:
        large = self._large = self._large or _LargeMessage(self)
        if part is not None:
            return await large.feed(part)
        if large.flow:
            screen = self.exchange.screen
            await large.flow.end(is_the_answer=not large.is_spoiled and screen is not None and not screen.unanswered)
        elif not large.is_spoiled:
            await self._take(bytes(large.held))
        self.release()
        self._large = None
        return None


class _LargeMessage:
    def __init__(self, reply: ServerReply) -> None:
        self._receiver, self._data = reply.receiver, EventData() if reply.is_events else None
        self._may_flow = reply.status < 400
        self.held, self.memory = bytearray(), Reservation(reply.exchange.allowance.memory)
        self.flow: Flow | None = None
        self.is_spoiled = False

    async def feed(self, part: bytes) -> None:
        self.is_spoiled = self.is_spoiled or part is SPOILED_END
        for piece in [] if self.is_spoiled else slices_of(part):
            if not (text := self._data.feed(piece) if self._data else piece):
                continue
            if self._may_flow:
                self._may_flow, self.flow = False, self._receiver.flow_for(text)
            if self.flow:
                await self.flow.feed(text)
                continue
            self.held += text
            if len(self.held) > HOLD_SCREENED_BYTES:
                raise Denial(Code.TOO_LARGE, f"The server sent a message of over {HOLD_SCREENED_BYTES // 2**20} MiB.")
            self.memory.resize(len(self.held))


async def _send_nothing(_: object) -> None:
    """A ServerReply has no connection of its own."""
