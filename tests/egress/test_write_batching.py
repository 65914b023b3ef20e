"""Batched writes, over real sockets on the loop that the Hub serves with."""

import asyncio
import select
import socket
from urllib.parse import urlsplit

import pytest
import uvloop
from yarl import URL

from egress.check import Egress
from egress.gateway_client import GatewayClient
from egress.write_batching import MAX_HELD_BYTES, batch_writes
from tests.support.loopback import LoopbackServer


class Writer(asyncio.Protocol):
    is_paused = False

    def pause_writing(self):
        self.is_paused = True


def with_a_connection(scenario):
    """Runs `scenario(transport, the socket at its other end)`, and fails if the loop reports an error."""

    async def run():
        loop, errors = asyncio.get_running_loop(), []
        loop.set_exception_handler(lambda _, context: errors.append(context))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            transport, _ = await loop.create_connection(Writer, *listener.getsockname())
            with listener.accept()[0] as reader:
                reader.settimeout(20)
                await scenario(batch_writes(transport), reader)
            transport.abort()
        await asyncio.sleep(0)
        assert errors == []

    uvloop.run(run())


def test_small_writes_go_out_together_on_the_next_turn():
    async def scenario(transport, reader):
        for _ in range(2):
            transport.write(b"head ")
            transport.writelines([bytearray(b"and "), memoryview(b"body")])
            assert select.select([reader], [], [], 0.05)[0] == []
            await asyncio.sleep(0)
            assert reader.recv(100) == b"head and body"

    with_a_connection(scenario)


def test_a_large_write_goes_out_at_once_behind_what_was_held():
    async def scenario(transport, reader):
        transport.write(b"a")
        transport.write(b"b" * MAX_HELD_BYTES)
        assert reader.makefile("rb").read(1 + MAX_HELD_BYTES) == b"a" + b"b" * MAX_HELD_BYTES

    with_a_connection(scenario)


def test_a_writer_that_never_waits_is_still_paused():
    async def scenario(transport, reader):
        writer = transport.get_protocol()
        for _ in range(100_000):
            transport.write(b"x" * 1000)
            if writer.is_paused:
                break
        assert writer.is_paused and transport.get_write_buffer_size() < 200_000

    with_a_connection(scenario)


@pytest.mark.parametrize(("ending", "arrives"), [("close", b"last"), ("write_eof", b"last"), ("abort", b"")])
def test_only_an_abort_loses_what_was_held(ending, arrives):
    async def scenario(transport, reader):
        transport.write(b"last")
        getattr(transport, ending)()
        assert await asyncio.to_thread(reader.makefile("rb").read) == arrives

    with_a_connection(scenario)


def test_the_gateways_client_batches_on_a_new_connection_and_only_once_on_a_kept_one():
    async def transport_of_a_request(client):
        async with await client.request("GET", URL(server.origin), {}) as response:
            transport = response.connection.transport
            visits.pop().chunk(b"")
            await response.read()
        return transport

    async def two_requests():
        client = GatewayClient(Egress(origin=server.origin, private=True))
        new, kept = [await transport_of_a_request(client) for _ in range(2)]
        await client.close()
        assert new is kept is batch_writes(new)

    visits = []
    with LoopbackServer(lambda visit: (visits.append(visit), visit.begin_stream())) as server:
        uvloop.run(two_requests())


def test_a_caller_that_has_closed_its_sending_side_gets_an_answer_that_was_ready(node):
    with socket.create_connection(("127.0.0.1", urlsplit(node.url).port), 20) as caller:
        # Held back, so that the request and its end arrive together.
        caller.sendall(b"GET /gateway/any HTTP/1.1\r\nHost: hub\r\n\r\n", socket.MSG_MORE)
        caller.shutdown(socket.SHUT_WR)

        assert caller.makefile("rb").readline().startswith(b"HTTP/1.1 401 ")
