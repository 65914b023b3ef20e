"""A legacy server's own requests and notifications, which go on an open call or the GET stream, or wait for one."""

from __future__ import annotations

import secrets
from collections import deque
from collections.abc import Callable

from runner.bridge import messages
from runner.bridge.calls import Audience, Kind
from runner.bridge.messages import CANCELLED, Message, canonical, raw_at, replaced
from runner.bridge.replies import Reply

MAX_OPEN_REQUESTS = 100
MAX_ID_BYTES = 1024
# For requests, and again for notifications, of which the oldest are dropped.
MAX_QUEUED, MAX_QUEUED_BYTES = 100, 1024 * 1024
_ABOUT_A_CALL = frozenset(["notifications/message", CANCELLED, "notifications/elicitation/complete"])


class Unasked:
    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        # The server's id, by the one that the client was sent. Each process counts from the start again, so with the
        # server's own ids a late answer to one process could pass for the answer to another's question.
        self._open: dict[bytes, bytes] = {}
        self._requests: dict[bytes, bytes] = {}
        self._notifications: deque[bytes] = deque(maxlen=MAX_QUEUED)

    def pass_on(self, message: Message, audience: Audience, open_call: Reply | None) -> None:
        stream = audience.streams[-1] if audience.streams else None
        if message.is_request:
            self._pass_request(message, audience.kind, open_call or stream)
            return
        if message.method == CANCELLED:
            if not (given_id := self._withdraw(raw_at(message.params, "requestId"))):
                return
            message.params = replaced(message.params, given_id, "requestId")
        line = messages.request(b"", message.method, message.params)
        if reply := (open_call if message.method in _ABOUT_A_CALL else None) or stream:
            reply.add_event(line)
        elif audience.kind is Kind.SESSION and len(line) <= MAX_QUEUED_BYTES:
            self._notifications.append(line)
            while sum(map(len, self._notifications)) > MAX_QUEUED_BYTES:
                self._notifications.popleft()

    def on_answer(self, answer: Message) -> None:
        if server_id := self._open.pop(canonical(answer.id), None):
            self._write(messages.answer(server_id, answer))

    def hand_requests_to(self, reply: Reply) -> None:
        """A server may need an answer, such as the roots, before it serves a client that opens no GET stream."""
        if self._requests and reply.takes_events:
            for line in self._requests.values():
                reply.add_event(line)
            self._requests.clear()

    def hand_all_to(self, stream: Reply) -> None:
        while self._notifications:
            stream.add_event(self._notifications.popleft())
        self.hand_requests_to(stream)

    def _pass_request(self, request: Message, kind: Kind, reply: Reply | None) -> None:
        if request.method == "ping":
            self._write(messages.result(request.id, b"{}"))
            return
        given_id = messages.encode(secrets.token_hex(8))
        line = messages.request(given_id, request.method, request.params)
        if kind is not Kind.SESSION:
            self._write(messages.error(request.id, messages.METHOD_NOT_FOUND, "This client takes no requests."))
        elif len(request.id) > MAX_ID_BYTES:
            self._write(messages.error(request.id, messages.INVALID_REQUEST, "The request's id is too long."))
        elif not reply and len(line) + sum(map(len, self._requests.values())) > MAX_QUEUED_BYTES:
            self._write(messages.error(request.id, messages.INTERNAL_ERROR, "The client is not listening."))
        else:
            self._make_room()
            self._open[given_id] = bytes(request.id)
            if reply:
                reply.add_event(line)
            else:
                self._requests[given_id] = line

    def _make_room(self) -> None:
        if len(self._open) >= MAX_OPEN_REQUESTS:
            oldest = next(iter(self._open))
            self._requests.pop(oldest, None)
            self._write(messages.error(self._open.pop(oldest), messages.INTERNAL_ERROR, "The client has not answered."))

    def _withdraw(self, server_id: bytes) -> bytes:
        """Returns the id under which the client has seen the request, if it has."""
        given_id = next((given for given, own in self._open.items() if own == server_id), b"")
        self._open.pop(given_id, None)
        return b"" if self._requests.pop(given_id, None) else given_id
