"""What a client may send or hold with no token. A real uvicorn serves a small app, and the tests count its seconds.

These also fail if uvicorn renames anything that the protocol overrides or reads.
"""

import asyncio
import socket
import threading
from contextlib import suppress

import pytest
import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from hub.http import protocol as limits
from tests.support.loopback import eventually
from tests.support.node import Node, web
from tests.support.ports import free_port

GET = b"GET / HTTP/1.1\r\nHost: hub\r\n"
CHUNKED = b"POST / HTTP/1.1\r\nHost: hub\r\nTransfer-Encoding: chunked\r\n\r\n"
UPLOAD = b"POST / HTTP/1.1\r\nHost: hub\r\nContent-Length: 1000\r\n\r\n"


class Server:
    def __init__(self):
        self.port, self.clients, self.scopes, self.left = free_port(), [], [], []
        options = {"http": limits.HttpProtocol, "ws": "none", "lifespan": "off", "log_config": None}
        config = uvicorn.Config(self._app, port=self.port, interface="asgi3", **options)
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._uvicorn.run, daemon=True)
        self._thread.start()
        eventually(lambda: self._uvicorn.started)
        self._loop = self._uvicorn.servers[0].get_loop()

    async def _app(self, scope, receive, send):
        self.scopes.append(scope)
        with suppress(ClientDisconnect):
            if scope["path"] != "/early":
                await Request(scope, receive).body()
            if scope["path"] == "/listens":
                while (await receive())["type"] != "http.disconnect":
                    pass
                self.left.append(scope)
            await Response(b"x" * 2**24 if scope["path"] == "/large" else b"ok")(scope, receive, send)

    def connect(self, sending=b""):
        self.clients.append(client := socket.create_connection(("127.0.0.1", self.port), timeout=20))
        with suppress(ConnectionError):
            client.sendall(sending)
        return client

    def open_after(self, seconds):
        """Lets that many seconds pass, and returns how many connections are left."""

        async def settle():
            # Accepting, reading and closing each take a few turns of the loop, which one long sleep may not give.
            for _ in range(10):
                await asyncio.sleep(0.003)

        async def count():
            await settle()
            for _ in range(seconds):
                limits._sweeper._sweep()
                await asyncio.sleep(0)
            await settle()
            return len(limits._sweeper.connections)

        return asyncio.run_coroutine_threadsafe(count(), self._loop).result()

    def close(self):
        for client in self.clients:
            client.close()
        self._uvicorn.should_exit = True
        self._thread.join(20)


@pytest.fixture
def served(monkeypatch, closing):
    monkeypatch.setattr(limits, "_sweeper", limits._Sweeper())
    monkeypatch.setattr(limits, "_SWEEP_EVERY_SECONDS", 600)
    return closing(Server())


def until_closed(client):
    received = b""
    with suppress(ConnectionError):
        while more := client.recv(2**20):
            received += more
    return received


@pytest.mark.parametrize(
    "head",
    [
        GET + b"X: " + b"a" * 2**22,
        b"GET /" + b"a" * 2**22,
        GET + b"a:\r\n" * 200 + b"\r\n",
        GET + b"a:\r\n" * 300,
        b"\r\n" * 2**16,
    ],
    ids=["header", "url", "many headers", "many headers and no end", "blank lines"],
)
def test_a_head_that_is_too_large_is_refused_with_the_limit(served, head):
    reply = until_closed(served.connect(head))

    assert reply.startswith(b"HTTP/1.1 431") and b"64 KiB" in reply and not served.scopes


def test_the_largest_head_is_served_again_and_again_with_a_large_body(served):
    start = b"POST / HTTP/1.1\r\nContent-Length: 1000000\r\nX: "
    client = served.connect()

    for _ in range(3):
        client.sendall(start.ljust(limits.MAX_HEAD_BYTES - 4, b"a") + b"\r\n\r\n" + b"b" * 1_000_000)
        assert client.recv(999).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(
    "body",
    [b"0\r\nX: " + b"a" * 2**18, b"0\r\n" + b"a:b\r\n" * 2**16, b"1;" + b"a" * 2**18, b"1\r\na\r\n" * 70_000],
    ids=["trailer", "trailers", "chunk extension", "tiny chunks"],
)
@pytest.mark.parametrize("path", [b"/", b"/early"])
def test_endless_framing_ends_the_connection(served, path, body):
    until_closed(served.connect(CHUNKED.replace(b"/", path, 1) + body))


def test_a_trailer_never_becomes_a_header(served):
    assert served.connect(CHUNKED + b"0\r\nAuthorization: late\r\n\r\n").recv(999).startswith(b"HTTP/1.1 200")
    assert b"authorization" not in dict(served.scopes[0]["headers"])


@pytest.mark.parametrize(
    ("sent", "seconds", "statuses"),
    [
        (b"", limits.HEAD_SECONDS, []),
        (GET, limits.HEAD_SECONDS, [b"408"]),
        (GET + b"\r\n" + GET, limits.HEAD_SECONDS, [b"200", b"408"]),
        (GET + b"\r\n", limits.KEEP_ALIVE_SECONDS, [b"200"]),
        (UPLOAD + b"some", limits.BODY_SILENCE_SECONDS, [b"408"]),
        (UPLOAD.replace(b"/", b"/early", 1), limits.BODY_SILENCE_SECONDS, [b"200"]),
    ],
    ids=["nothing", "half a head", "half a second head", "idle", "stalled body", "stalled body after its reply"],
)
def test_a_silent_client_is_closed_when_its_time_is_up(served, sent, seconds, statuses):
    client = served.connect(sent)
    eventually(lambda: served.open_after(0) and len(served.scopes) == sent.count(b"\r\n\r\n"))

    assert (served.open_after(seconds - 1), served.open_after(2)) == (1, 0)
    assert [reply[:3] for reply in until_closed(client).split(b"HTTP/1.1 ")[1:]] == statuses


@pytest.mark.parametrize(("start", "seconds"), [(GET + b"X: ", limits.HEAD_SECONDS), (UPLOAD, limits.BODY_SECONDS)])
def test_dripping_buys_no_time(served, start, seconds):
    client = served.connect(start)

    for _ in range(7):
        client.sendall(b"a")
        assert served.open_after(seconds // 7) == 1
    assert served.open_after(seconds % 7 + 1) == 0


def test_a_client_that_never_reads_is_dropped_and_a_silent_stream_is_not(served):
    for path in (b"/large", b"/listens"):
        served.connect(GET.replace(b"/", path, 1) + b"\r\n")
    eventually(lambda: len(served.scopes) == 2)

    assert served.open_after(limits.UNREAD_REPLY_SECONDS - 1) == 2
    assert served.open_after(1000) == 1 and not served.left


def test_pipelined_requests_are_answered_up_to_the_limit(served):
    replies = until_closed(served.connect((GET + b"\r\n") * 10_000))

    assert replies.count(b"HTTP/1.1 ") == replies.count(b"HTTP/1.1 200") == limits.MAX_PIPELINED + 1


def test_a_stream_with_a_request_pipelined_behind_it_notices_that_its_client_has_left(served):
    client = served.connect(b"GET /listens HTTP/1.1\r\n\r\n" + GET + b"\r\n")
    eventually(lambda: served.scopes)

    client.close()

    eventually(lambda: served.left)


@pytest.mark.slow
def test_idle_connections_cannot_use_up_the_files_of_a_real_hub(tmp_path, closing):
    limited = ["sh", "-c", 'ulimit -Sn 64; ulimit -Hn 256; exec "$@"', "sh"]
    node = closing(Node(under=limited, HUB_DATA_DIR=str(tmp_path)))

    for number in range(600):
        client = closing(socket.create_connection(("127.0.0.1", node.port)))
        client.sendall([b"", GET, UPLOAD][number % 3])

    assert web().get(node.first_operator_link, timeout=20).status_code == 200
    assert not node.errors
