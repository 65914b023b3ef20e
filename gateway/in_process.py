"""Lets an HTTP client in another thread call this process's Gateway with no socket."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
from starlette.types import ASGIApp, Message

_running: list[tuple[ASGIApp, asyncio.AbstractEventLoop]] = []


@contextmanager
def accepting_requests(gateway: ASGIApp) -> Iterator[None]:
    """Enter this on the Gateway's event loop."""
    _running.append(entry := (gateway, asyncio.get_running_loop()))
    try:
        yield
    finally:
        _running.remove(entry)


class GatewayTransport(httpx2.AsyncBaseTransport):
    """Unlike httpx's ASGITransport, it streams the reply, and runs the app on the app's own event loop."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if not _running:
            raise httpx2.ConnectError("This process runs no Gateway.")
        call = _Call(*_running[-1], request, await request.aread())
        try:
            start = await call.next_message()
        except BaseException:
            await call.aclose()
            raise
        return httpx2.Response(start["status"], headers=start["headers"], stream=call)


class _Call(httpx2.AsyncByteStream):
    """One request on the Gateway's loop, whose queues are used on that loop alone."""

    def __init__(self, gateway: ASGIApp, loop: asyncio.AbstractEventLoop, request: httpx2.Request, body: bytes) -> None:
        self._loop = loop
        self._to_gateway, self._from_gateway = asyncio.Queue[Message](), asyncio.Queue[Message](1)
        self._to_gateway.put_nowait({"type": "http.request", "body": body})
        scope = {
            "type": "http",
            "method": request.method,
            "path": request.url.path,
            "query_string": request.url.query,
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
        }

        async def serve() -> None:
            await gateway(scope, self._to_gateway.get, self._from_gateway.put)

        self._serving = asyncio.run_coroutine_threadsafe(serve(), loop)

    async def next_message(self) -> Message:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._take_message(), self._loop))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while True:
            message = await self.next_message()
            yield message["body"]
            if not message.get("more_body"):
                return

    async def aclose(self) -> None:
        self._loop.call_soon_threadsafe(self._to_gateway.put_nowait, {"type": "http.disconnect"})

    async def _take_message(self) -> Message:
        taking = asyncio.ensure_future(self._from_gateway.get())
        serving: asyncio.Future[Any] = asyncio.wrap_future(self._serving)
        try:
            await asyncio.wait([taking, serving], return_when=asyncio.FIRST_COMPLETED)
            if not taking.done():
                raise httpx2.ReadError("The Gateway broke off its reply.")
            return taking.result()
        finally:
            taking.cancel()
