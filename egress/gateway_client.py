"""The Gateway's client: one pool of connections for one Endpoint."""

from __future__ import annotations

import socket
from typing import Any

import aiohttp
from aiohttp.connector import Connection

from egress.check import USER_AGENT, Egress
from egress.tls import tls_context
from egress.write_batching import batch_writes
from formats.urls.origins import host_of

CONNECT_SECONDS = 10
# A call that meets a connection just as the server drops it can't be sent again, so we drop it first.
# Application servers wait 5 s; the proxies that speak TLS for them, a minute or more.
_KEEP_ALIVE_SECONDS = {"http": 4, "https": 30}


class _Connector(aiohttp.TCPConnector):
    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(*args, **kwargs)
        # A protocol is false while its queue of replies is empty.
        if (protocol := connection.protocol) is not None and protocol.transport:
            protocol.transport = batch_writes(protocol.transport)
        return connection


def proxy_client(egress: Egress) -> aiohttp.ClientSession:
    host = host_of(egress.origin)

    # A resolver would be skipped for IP literals; every connection comes through here.
    def checked_socket(address_info: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = address_info
        egress.check(host, str(address[0]))
        return socket.socket(family, kind, protocol)

    connector = _Connector(
        limit=0,
        ssl=tls_context(egress.ca_bundle, egress.identity),
        socket_factory=checked_socket,
        keepalive_timeout=_KEEP_ALIVE_SECONDS[egress.origin.partition(":")[0]],
    )
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
        # Some servers compress all the same. aiohttp then inflates a piece at a time, as we read.
        headers={"User-Agent": USER_AGENT, "Accept-Encoding": "identity"},
        read_bufsize=64 * 1024,
    )
