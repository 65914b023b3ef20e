"""One ASGI app: /gateway/ goes to the Gateway, and the rest to Django. Django must be set up first."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from types import FrameType
from typing import Any, cast

from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.app import Gateway
from gateway.exchange import PREFIX
from hub.celery import worker_and_schedule

gateway = Gateway()
_django = cast(ASGIApp, ASGIHandler())


class _Static(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        # Browsers keep the file but ask whether it changed, so a new release needs no new names.
        response.headers.update({"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"})
        return response


class _TooLarge(Exception):
    pass


async def _django_within_limit(scope: Scope, receive: Receive, send: Send) -> None:
    """Django spools a whole body to disk before any view can refuse it."""
    limit, received = settings.HUB_MAX_REQUEST_BYTES, 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        if (received := received + len(message.get("body", b""))) > limit:
            raise _TooLarge
        return message

    try:
        await _django(scope, counting, send)
    except _TooLarge:
        problem = f"The request is over {limit // 2**20} MiB. An archive may be at most 4 MiB."
        is_api = scope["path"].startswith("/api/")
        refusal = JSONResponse({"problems": [problem]}, 413) if is_api else PlainTextResponse(problem, 413)
        await refusal(scope, receive, send)


async def _healthz(_: Request) -> Response:
    return PlainTextResponse("ok")


@asynccontextmanager
async def _lifespan(_: Starlette) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(gateway.running())
        if not settings.REDIS_URL:
            await asyncio.to_thread(stack.enter_context, worker_and_schedule())
        for number in (signal.SIGTERM, signal.SIGINT):
            _also_on(number, gateway.close_listening_streams)
        yield


def _also_on(number: signal.Signals, action: Callable[[], None]) -> None:
    """ASGI tells us of a shutdown only once every connection has closed, which streams won't do unasked."""
    loop, servers_handler = asyncio.get_running_loop(), signal.getsignal(number)

    def handle(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(action)
        if callable(servers_handler):
            servers_handler(number, frame)

    signal.signal(number, handle)


_static = _Static(packages=[(package, "static") for package in ("console", "django.contrib.admin", "django_htmx")])
_beside_django = Starlette(routes=[Route("/healthz", _healthz), Mount("/static", _static)], lifespan=_lifespan)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    path = scope.get("path", "")
    if path.startswith(PREFIX):
        await gateway(scope, receive, send)
    elif scope["type"] == "lifespan" or path == "/healthz" or path.startswith(settings.STATIC_URL):
        await _beside_django(scope, receive, send)
    else:
        await _django_within_limit(scope, receive, send)
