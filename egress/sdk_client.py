"""The client that the MCP SDK gets, for listing tools and for OAuth."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

import httpcore2
import httpx2

from egress.check import AddressForbidden, Egress
from egress.pool import USER_AGENT
from egress.tls import tls_context
from formats.refusal import Refusal
from formats.urls.origins import origin_of

CONNECT_SECONDS = 10


class _CheckedBackend(httpcore2.AnyIOBackend):
    def __init__(self, egress: Egress) -> None:
        self._egress = egress

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,  # noqa: ASYNC109
        local_address: str | None = None,
        socket_options: Iterable[httpcore2.SOCKET_OPTION] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        try:
            *first, last = await asyncio.to_thread(self._egress.resolve, host, port)
        except (OSError, UnicodeError) as error:
            raise httpcore2.ConnectError from error
        for address in first:
            with suppress(httpcore2.ConnectError, httpcore2.ConnectTimeout):
                return await super().connect_tcp(address, port, timeout)
        return await super().connect_tcp(last, port, timeout)


class _CheckedTransport(httpx2.AsyncHTTPTransport):
    def __init__(self, egress: Egress) -> None:
        # httpx2 takes no backend, so the pool that it would build is built here.
        context = tls_context(egress.ca_bundle, egress.identity)
        self._pool = httpcore2.AsyncConnectionPool(ssl_context=context, network_backend=_CheckedBackend(egress))


class SdkTransport(httpx2.AsyncBaseTransport):
    """Sends each request under the Egress that `egress_for` gives its origin. That may raise to refuse it."""

    def __init__(self, egress_for: Callable[[str], Egress]) -> None:
        self._egress_for = egress_for
        self._transports: dict[str, _CheckedTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            origin = origin_of(f"{request.url.scheme}://{request.url.netloc.decode()}")
        except Refusal as refusal:
            raise AddressForbidden(f"its URL {refusal}".removesuffix(".")) from None
        egress = self._egress_for(origin)
        if egress.origin not in ("", origin):
            raise AddressForbidden(f"{origin} is not the Endpoint's origin")
        if origin not in self._transports:
            self._transports[origin] = _CheckedTransport(egress)
        return await self._transports[origin].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


def sdk_client(transport: SdkTransport, headers: dict[str, str] | None = None) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        transport=transport,
        headers={"User-Agent": USER_AGENT} | (headers or {}),
        timeout=httpx2.Timeout(30, connect=CONNECT_SECONDS),
        trust_env=False,
    )
