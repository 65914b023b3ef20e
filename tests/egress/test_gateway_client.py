"""The Gateway's client drives aiohttp without a ClientSession. These fail if an upgrade changes what that needs."""

import gzip

import aiohttp
import pytest
import uvloop
from yarl import URL

from egress.check import USER_AGENT, Egress
from egress.gateway_client import GatewayClient
from tests.support.loopback import LoopbackServer


def bodies(server, *methods):
    async def ask():
        client, found = GatewayClient(Egress(origin=server.origin, private=True)), []
        try:
            for method in methods:
                response = await client.request(
                    method, URL(server.origin), {"x-key": "1"}, aiohttp.BytesPayload(b"sent")
                )
                found.append(await response.read())
        finally:
            await client.close()
        return found

    return uvloop.run(ask())


def test_a_reply_is_inflated_and_neither_its_cookie_nor_its_redirect_is_used():
    headers = {"Content-Encoding": "gzip", "Set-Cookie": "a=b", "Location": "/elsewhere"}

    with LoopbackServer(lambda visit: visit.answer(307, gzip.compress(visit.body), headers)) as server:
        assert bodies(server, "POST", "POST") == [b"sent"] * 2

    sent = [
        (seen.path, seen.headers["User-Agent"], seen.headers["X-Key"], seen.headers["Cookie"]) for seen in server.seen
    ]
    assert sent == [("/", USER_AGENT, "1", None)] * 2


def test_a_reply_with_no_length_is_read_until_the_server_closes():
    def answer(visit):
        visit.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nall of it")
        visit.hang_up()

    with LoopbackServer(answer) as server:
        assert bodies(server, "GET") == [b"all of it"]


@pytest.mark.parametrize(("method", "times"), [("POST", 1), ("DELETE", 2)])
def test_a_dropped_connection_never_has_a_post_sent_again(method, times):
    with LoopbackServer(lambda visit: visit.hang_up()) as server, pytest.raises(aiohttp.ClientError):
        bodies(server, method)

    assert len(server.seen) == times
