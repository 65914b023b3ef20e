"""Django as an ASGI app, with what surrounds each of its requests: limits, the proxy's headers, and a log line."""

from __future__ import annotations

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import IO, Any, cast
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.core.signals import request_started
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from hub.logs import request_id
from hub.monitoring import metrics

logger = logging.getLogger("hub.requests")

# Each takes a thread and a database connection, and a burst must not use up PostgreSQL's. The rest wait their turn.
MAX_AT_ONCE = 20
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}


class _Handler(ASGIHandler):
    """Every view is synchronous and none streams, so a request crosses once, to a thread that outlives it."""

    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._threads = ThreadPoolExecutor(MAX_AT_ONCE, "django")

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        with suppress(RequestAborted):
            body = await self.read_body(receive)
            responding = self._threads.submit(copy_context().run, self._respond, scope, body, time.monotonic())
            # One whose caller leaves while it waits for a thread is not run.
            leaving = asyncio.create_task(receive())
            leaving.add_done_callback(lambda _: responding.cancel())
            try:
                await asyncio.wait([response := asyncio.wrap_future(responding)])
            finally:
                leaving.cancel()
            if not response.cancelled():
                await self.send_response(response.result(), send)

    def _respond(self, scope: Any, body: IO[bytes], began: float) -> HttpResponseBase:
        request_started.send(sender=type(self), scope=scope)
        request, response = self.create_request(scope, body)
        if request:
            response = self.get_response(request)
            _note(request, response.status_code, time.monotonic() - began)
        assert response is not None
        response["X-Request-ID"] = str(request_id())
        response.close()
        return response


def _note(request: HttpRequest, status: int, seconds: float) -> None:
    # The route and not the path, which may hold an invitation.
    route = f"/{request.resolver_match.route}" if request.resolver_match else ""
    method = request.method if request.method in _METHODS else "other"
    metrics.note_request(method, route, status, seconds)
    fields = {"method": method, "route": route, "status": status, "duration_ms": round(seconds * 1000, 1)}
    client = request.META.get("REMOTE_ADDR")
    logger.info("%s %s %d", method, route, status, extra={"fields": fields | {"client": client}})


class _TooLarge(Exception):
    pass


_django = cast(ASGIApp, ProxyHeadersMiddleware(cast(Any, _Handler()), settings.HUB_TRUSTED_PROXIES))
_public_scheme = urlsplit(settings.HUB_PUBLIC_URL).scheme


async def django_app(scope: Scope, receive: Receive, send: Send) -> None:
    # TLS always ends in front of the Hub. Were a silent proxy taken to mean http, the redirect to https would loop.
    scope["scheme"] = _public_scheme
    limit, received = settings.HUB_MAX_REQUEST_BYTES, 0

    async def counting() -> Message:
        """Django spools a whole body to disk before any view can refuse it."""
        nonlocal received
        message = await receive()
        if (received := received + len(message.get("body", b""))) > limit:
            raise _TooLarge
        return message

    if "\x00" in scope["path"]:
        # No name holds one, and PostgreSQL fails when asked about it.
        return await _refusal(scope, 404, "There is nothing at this address.")(scope, receive, send)
    try:
        return await _django(scope, counting, send)
    except _TooLarge:
        problem = f"The request is over {limit // 2**20} MiB. An archive may be at most 4 MiB."
        return await _refusal(scope, 413, problem)(scope, receive, send)


def _refusal(scope: Scope, status: int, problem: str) -> Response:
    is_api = scope["path"].startswith("/api/")
    return JSONResponse({"problems": [problem]}, status) if is_api else PlainTextResponse(problem, status)
