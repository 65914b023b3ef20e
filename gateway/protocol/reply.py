"""What the Gateway sends to its caller."""

from __future__ import annotations

from starlette.types import Send

from gateway.protocol.headers import RawHeaders


class Reply:
    """The caller's side: what has been sent decides how a failure can still be told."""

    __slots__ = ("_send", "in_mid_event", "is_done", "is_events", "is_started")

    def __init__(self, send: Send) -> None:
        self._send = send
        self.is_started = self.is_events = self.in_mid_event = self.is_done = False

    async def start(self, status: int, headers: RawHeaders) -> None:
        self.is_started = True
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes) -> None:
        if data:
            await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def finish(self, data: bytes = b"") -> None:
        await self._send({"type": "http.response.body", "body": data})
        self.is_done = True

    async def whole(self, status: int, headers: RawHeaders, body: bytes) -> None:
        await self.start(status, headers if status == 204 else [*headers, (b"content-length", b"%d" % len(body))])
        await self.finish(body)
