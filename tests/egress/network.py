"""A stub resolver and socket, and the Hub's three clients. With these in place nothing is really dialled."""

import asyncio
import socket
from dataclasses import replace

from yarl import URL

from egress.fetch import fetch
from egress.gateway_client import GatewayClient
from egress.sdk_client import SdkTransport, sdk_client
from formats.urls.origins import origin_of
from policy.failures.connection_failures import denial_for_error


class Network:
    """`names[host]` holds each answer in turn, the last for ever. Only an address in `routes` takes a connection."""

    def __init__(self, monkeypatch):
        self.names, self.routes, self.dialled = {}, {}, []
        real_lookup, real_connect = socket.getaddrinfo, socket.socket.connect

        def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):  # noqa: A002
            host = host.decode() if isinstance(host, bytes) else host
            answers = self.names.get(host, [[host]])
            addresses = answers.pop(0) if answers[1:] else answers[0]
            return [real_lookup(each, port, 0, socket.SOCK_STREAM, 0, socket.AI_NUMERICHOST)[0] for each in addresses]

        def connect(sock, address):
            self.dialled.append(address[0])
            if address[0] not in self.routes:
                raise ConnectionRefusedError
            return real_connect(sock, ("127.0.0.1", self.routes[address[0]].port))

        monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
        monkeypatch.setattr(socket.socket, "connect", connect)


def fetch_client(egress, url):
    return fetch(url, egress, purpose="test", seconds=5, max_bytes=100, follow_redirects=True).status


def sdks_client(egress, url):
    async def get():
        async with sdk_client(SdkTransport(lambda _: egress)) as client:
            return (await client.get(url, follow_redirects=True)).status_code

    return asyncio.run(get())


def gateways_client(egress, url):
    async def get():
        client = GatewayClient(replace(egress, origin=origin_of(url)))
        try:
            async with await client.request("GET", URL(url), {}) as response:
                return response.status
        finally:
            await client.close()

    return asyncio.run(get())


CLIENTS = [fetch_client, sdks_client, gateways_client]


def outcome(client, egress, url):
    """The status of the answer, or the code that the Hub gives the failure."""
    try:
        return client(egress, url)
    except Exception as error:
        return denial_for_error(url, error).code
