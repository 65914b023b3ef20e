"""The HTTP side of the bridge: each open reply, and what its reader has yet to take."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from aiohttp import web

from formats.hosted.runner_api import HEARTBEAT_SECONDS
from runner.bridge.messages import one_line
from runner.faults import FaultError

# Past this, a server's output is not read until its clients catch up.
MAX_UNREAD_BYTES = 8 * 1024 * 1024
# A reply that takes nothing for this long is cut, so that it can't hold up the server's other calls for ever.
STALL_SECONDS = 60
_PIECE_BYTES = 64 * 1024
_JSON = {"Content-Type": "application/json"}
_EVENTS = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}


class Unread:
    """Counts the bytes that the replies of one conversation hold."""

    def __init__(self) -> None:
        self.size = 0
        self._has_shrunk = asyncio.Event()

    def remove(self, size: int) -> None:
        self.size -= size
        self._has_shrunk.set()

    async def wait_for_room(self) -> None:
        while self.size > MAX_UNREAD_BYTES:
            self._has_shrunk.clear()
            await self._has_shrunk.wait()


class Reply:
    """Plain JSON if the answers are all that there is to say, and otherwise a stream of events."""

    def __init__(self, unread: Unread, *, answers: int, takes_events: bool, is_batch: bool = False) -> None:
        self._unread, self._due, self._is_batch, self.takes_events = unread, answers, is_batch, takes_events
        self._messages: list[bytes] = []
        self._size, self._is_stream, self.status = 0, False, 200
        self._fault: FaultError | None = None
        self._waiter: asyncio.Future[None] | None = None

    def begin_stream(self) -> None:
        self._is_stream = True
        self._wake()

    def add_event(self, message: bytes) -> None:
        self._is_stream = True
        self._add(message)

    def add_answer(self, message: bytes) -> None:
        self._due -= 1
        self._add(message)
        # A batch's first answers must not fill the room that its last ones need.
        self._is_stream |= self._due > 0 and self._size > _PIECE_BYTES

    def end(self, fault: FaultError | None = None) -> None:
        """No more will come. A stream that has begun ends without its answer, which tells the Hub as much."""
        if self._due > 0:
            self._due, self._fault = 0, fault
            self._is_stream |= bool(self._messages) or fault is None
            self._wake()

    async def send(self, request: web.BaseRequest) -> web.StreamResponse:
        while self._due > 0 and not self._is_stream:
            await self._change()
        if self._is_stream:
            return await self._stream(request)
        if self._fault:
            return self._fault.as_response()
        body = b"[%b]" % b",".join(self._messages) if self._is_batch else self._messages[0]
        if len(body) <= _PIECE_BYTES:
            return web.Response(status=self.status, body=body, headers=_JSON)
        response = web.StreamResponse(status=self.status, headers=_JSON)
        response.content_length = len(body)
        await response.prepare(request)
        await _write(request, response, body)
        return response

    def close(self) -> None:
        self._unread.remove(self._size)
        self._size, self._messages = 0, []

    async def _stream(self, request: web.BaseRequest) -> web.StreamResponse:
        response = web.StreamResponse(headers=_EVENTS)
        await response.prepare(request)
        while self._messages or self._due > 0:
            if not self._messages:
                with suppress(TimeoutError):
                    async with asyncio.timeout(HEARTBEAT_SECONDS):
                        await self._change()
            taken, size, self._messages = self._messages, self._size, []
            events = b"".join(b"event: message\ndata: %b\n\n" % one_line(each) for each in taken)
            # The comment keeps a load balancer from closing a quiet stream.
            await _write(request, response, events or (b":\n\n" if self._due > 0 else b""))
            self._size -= size
            self._unread.remove(size)
        return response

    def _add(self, message: bytes) -> None:
        self._messages.append(message)
        self._size += len(message)
        self._unread.size += len(message)
        self._wake()

    def _change(self) -> asyncio.Future[None]:
        self._waiter = asyncio.get_running_loop().create_future()
        return self._waiter

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)


async def _write(request: web.BaseRequest, response: web.StreamResponse, data: bytes) -> None:
    try:
        for start in range(0, len(data), _PIECE_BYTES):
            async with asyncio.timeout(STALL_SECONDS):
                await response.write(data[start : start + _PIECE_BYTES])
    except TimeoutError:
        if request.transport:
            request.transport.abort()
        raise ConnectionResetError from None


def json_response(status: int, body: bytes) -> web.Response:
    return web.Response(status=status, body=body, headers=_JSON)
