"""A reply that the Gateway has begun as a stream, for a held call's progress, and that then carries the server's."""

from __future__ import annotations

import codecs

from formats.server_sent_events import MESSAGE_END, MESSAGE_START, message_event, on_one_line
from gateway.limits.pacing import Pacer
from gateway.protocol import headers
from gateway.protocol.error_replies import last_events
from gateway.protocol.headers import RawHeaders
from gateway.protocol.json_parts import paced_members, value_of
from gateway.protocol.messages import Message
from gateway.protocol.reply import Reply
from gateway.proxy.relay import explanation_in
from policy.failures.denial import Code, Denial
from policy.failures.error_bodies import saying
from policy.masking import Mask

_EVENTS = (b"content-type", b"text/event-stream")


class CarriedReply(Reply):
    """The server's status and headers come too late for the client. Its events pass, and a body becomes one."""

    def __init__(self, unstarted: Reply, request: Message, server: str, pacer: Pacer) -> None:
        super().__init__(unstarted._send, unstarted._path)
        self._request, self._server, self._pacer = request, server, pacer
        self._is_in_body = False

    async def notify(self, notification: bytes) -> None:
        if not self.is_started:
            self.is_events = True
            await super().start(200, headers.own(_EVENTS, (b"x-accel-buffering", b"no")))
        await self.write(message_event(notification))

    async def start(self, status: int, headers: RawHeaders) -> None:
        if _EVENTS not in headers:
            self.add(MESSAGE_START)
            self._is_in_body = self.in_mid_event = True

    def add(self, data: bytes) -> None:
        super().add(on_one_line(data.removeprefix(codecs.BOM_UTF8)) if self._is_in_body else data)

    async def finish_large_body(self, end: bytes) -> None:
        self.add(end)
        self._is_in_body = False
        self.end_large_event(MESSAGE_END)
        await self.finish()

    async def whole(self, status: int, headers: RawHeaders, body: bytes) -> None:
        """A client in a stream waits for its own id, so any other body is told to it as that request's failure."""
        body = body.removeprefix(codecs.BOM_UTF8)
        parts = await paced_members(body, self._pacer)
        if "jsonrpc" in parts and value_of(parts.get("id")) == self._request.id:
            return await self.finish(message_event(body))
        # The relay has masked the body.
        words = await explanation_in(body, Mask([]), self._pacer) if status >= 400 else ""
        sentence = f"{self._server} gave no answer to this call, but HTTP {status}{saying(words)}"
        return await self.finish(last_events(Denial(Code.SERVER_ERROR, sentence), [self._request]))
