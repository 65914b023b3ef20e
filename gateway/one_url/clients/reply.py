"""What the one URL sends to a client: JSON if there is only an answer, and a stream of events if there is more."""

from __future__ import annotations

from formats.server_sent_events import MESSAGE_END, MESSAGE_START, message_event, on_one_line
from gateway.protocol import headers
from gateway.protocol.reply import Reply
from gateway.proxy.relay import SPOILED_END

_JSON = headers.own((b"content-type", b"application/json"))
_EVENTS = headers.own((b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no"))
_MAX_COPIED_BYTES = 64 * 1024


class ClientReply:
    """The requests of a batch share one, which is a stream, so that no answer is held for the slowest."""

    __slots__ = ("_reply", "_takes_json", "can_stream", "headers", "is_batch")

    def __init__(self, reply: Reply, accept: str, *, is_batch: bool) -> None:
        self._reply, self.is_batch, accept = reply, is_batch, accept.lower()
        takes_any = not accept or "*/*" in accept
        self._takes_json = takes_any or "application/json" in accept or "application/*" in accept
        self.can_stream = headers.accepts_events(accept)
        # More headers, for as long as the reply has not started.
        self.headers: headers.RawHeaders = []

    @property
    def is_acceptable(self) -> bool:
        return self._takes_json or self.can_stream

    async def begin_stream(self) -> None:
        if not (reply := self._reply).is_started:
            reply.is_events = True
            await reply.start(200, _EVENTS + self.headers)

    async def send(self, message: bytes) -> None:
        """For anything but an answer. A client that takes no stream does not get it."""
        if self._may_add_event():
            await self.begin_stream()
            await self._reply.write(message_event(message))

    async def keep_alive(self) -> None:
        if self._may_add_event():
            await self.begin_stream()
            await self._reply.write(b": keep-alive\n\n")

    async def answer(self, message: bytes, status: int = 200) -> None:
        reply = self._reply
        if self.is_batch:
            await self.send(message)
        elif not reply.is_started and (self._takes_json or status != 200):
            await reply.whole(status, _JSON + self.headers, message)
        elif reply.is_events or not reply.is_started:
            await self.begin_stream()
            await reply.finish(SPOILED_END * reply.in_mid_event + message_event(message))
        # Half a JSON body can take no last words. Leaving it unfinished breaks the connection, which says enough.

    async def answer_with_result(self, request_id: bytes, result: bytes) -> None:
        start, reply = b'{"jsonrpc":"2.0","id":%s,"result":' % request_id, self._reply
        if len(result) <= _MAX_COPIED_BYTES or self.is_batch or reply.is_started or not self._takes_json:
            return await self.answer(b"".join([start, result, b"}"]))
        # Copying a list of megabytes into its envelope would cost about as much as sending it.
        length = b"%d" % (len(start) + len(result) + 1)
        await reply.start(200, [*_JSON, *self.headers, (b"content-length", length)])
        reply.add(start)
        await reply.write(result)
        return await reply.finish(b"}")

    async def pass_part(self, part: bytes, *, is_last: bool = False) -> None:
        """For an answer that is too large to hold."""
        reply = self._reply
        if not reply.is_started and self._takes_json:
            await reply.start(200, _JSON + self.headers)
        await self.begin_stream()
        if reply.is_events:
            part = MESSAGE_START * (not reply.in_mid_event) + on_one_line(part) + MESSAGE_END * is_last
            reply.in_mid_event = not is_last
        await (reply.finish if is_last else reply.write)(part)

    async def close(self, *, has_requests: bool) -> None:
        """Ends the reply if no answer has, as after a notification, a batch or a cancelled call."""
        reply = self._reply
        if not (reply.is_started or (has_requests and self.can_stream)):
            await reply.whole(202, headers.own(), b"")
        elif not reply.is_done:
            await self.begin_stream()
            if reply.is_events:
                await reply.finish(SPOILED_END * reply.in_mid_event)

    def _may_add_event(self) -> bool:
        reply = self._reply
        return self.can_stream and reply.is_events == reply.is_started and not (reply.in_mid_event or reply.is_done)
