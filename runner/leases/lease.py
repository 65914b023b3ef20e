"""One lease: an open response on which the Hub hears Events."""

from __future__ import annotations

import asyncio
import socket
from collections import deque
from contextlib import suppress

import msgspec
from aiohttp import web

from formats.hosted.runner_api import HEARTBEAT_SECONDS, Event

MAX_QUEUED_EVENTS, MAX_QUEUED_BYTES = 1000, 1024 * 1024
# A Hub that has acknowledged nothing for this long is gone, though it never closed the connection.
DEAD_AFTER_SECONDS = 30


class Lease:
    def __init__(self) -> None:
        self._lines: deque[bytes] = deque()
        self._size, self._has_ended = 0, False
        self._has_news = asyncio.Event()

    def tell(self, event: Event) -> None:
        """If the Hub falls behind, the oldest Events are dropped. The first was `ready`, which has long been sent."""
        self._lines.append(msgspec.json.encode(event) + b"\n")
        self._size += len(self._lines[-1])
        while len(self._lines) > MAX_QUEUED_EVENTS or self._size > MAX_QUEUED_BYTES:
            self._size -= len(self._lines.popleft())
        self._has_news.set()

    def end(self) -> None:
        self._has_ended = True
        self._has_news.set()

    async def serve(self, request: web.BaseRequest) -> web.StreamResponse:
        _notice_a_dead_peer(request)
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson", "X-Accel-Buffering": "no"})
        await response.prepare(request)
        while self._lines or not self._has_ended:
            if not self._lines:
                self._has_news.clear()
                try:
                    async with asyncio.timeout(HEARTBEAT_SECONDS):
                        await self._has_news.wait()
                except TimeoutError:
                    self.tell(Event("heartbeat"))
            lines, self._lines, self._size = self._lines, deque(), 0
            await response.write(b"".join(lines))
        return response


def _notice_a_dead_peer(request: web.BaseRequest) -> None:
    """aiohttp turns TCP keepalive on, but with the system's timing, which is hours."""
    timing = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4, "TCP_USER_TIMEOUT": DEAD_AFTER_SECONDS * 1000}
    for name, value in timing.items():
        # Not every system has every option.
        with suppress(AttributeError, OSError):
            request.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
