import asyncio
import hashlib
import json
import random
import re
import socket
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from egress.check import AddressForbidden, Egress
from formats.hosted.program import Host
from runner.leases.own_addresses import OwnAddresses
from runner.sandbox import Dialer, Limits, Spec, dns
from runner.sandbox.network import MAX_REFUSED_NAMES
from tests.runner.sandbox.inside import finish, python, run, sandbox_with
from tests.support.certificates import AUTHORITY, server_tls
from tests.support.loopback import LoopbackServer
from tests.support.program import needs_program

PRIVATE = Egress(private=True)


@asynccontextmanager
async def every_host_is(handle):
    """Gives a dial that leads to one listener of the test's, and the list of what it was asked for."""
    dialled = []

    async def serve(reader, writer):
        try:
            await handle(reader, writer)
        finally:
            writer.close()

    async def dial(host):
        dialled.append(host)
        return await Dialer(PRIVATE)(Host(*server.sockets[0].getsockname()))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield dial, dialled


async def greet(reader, writer):
    writer.write(b"hello")


def test_every_form_of_listed_host_is_reached(sandbox):
    hosts = [Host("db.test", 5432), Host("db.test", 443), Host("api.test", 443), Host("localhost", 80)]
    # The first is the address that a name would otherwise get.
    hosts += [Host("198.18.0.1", 443), Host("10.1.2.3", 53), Host("127.0.0.2", 80)]
    hosts += [Host("2001:db8::1", 443)] if socket.has_dualstack_ipv6() else []
    source = f"say([socket.create_connection(each).recv(9).decode() for each in {[(h.name, h.port) for h in hosts]}])"

    async def scenario():
        async with every_host_is(greet) as (dial, dialled):
            ran = await finish(sandbox, python(source), hosts=hosts, dial=dial)
        assert (ran.said, dialled, ran.refused) == (["hello"] * len(hosts), hosts, [])

    asyncio.run(scenario())


def test_what_is_not_listed_is_refused_and_reported_once(sandbox):
    with LoopbackServer() as unlisted:
        tried = [("Other.test", 443), ("other.test", 80), ("api.test", 80), ("127.0.0.1", unlisted.port)]
        source = f"say([fails(socket.create_connection, each) for each in {tried}])"

        ran = run(sandbox, python(source), hosts=[Host("api.test")])

    assert ran.said == ["gaierror", "gaierror", "ECONNREFUSED", "ECONNREFUSED"]
    assert ran.refused == ["other.test", "api.test:80", f"localhost:{unlisted.port}"]


def test_reported_names_are_bounded(sandbox):
    ran = run(sandbox, python("[fails(socket.gethostbyname, f'{each}.test') for each in range(70)]"))

    assert len(ran.refused) == MAX_REFUSED_NAMES


@pytest.mark.parametrize("why", ["private", "the Hub's"])
def test_a_listed_host_that_the_check_refuses_is_not_dialled(sandbox, why):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = Host("localhost", listener.getsockname()[1])
        dial = Dialer(Egress()) if why == "private" else Dialer(PRIVATE, [Host("127.0.0.1", host.port)])
        source = f"say(fails(lambda: socket.create_connection(('localhost', {host.port})).recv(1)))"

        ran = run(sandbox, python(source), hosts=[host], dial=dial)

        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert (ran.said, ran.refused) == ("ECONNRESET", [str(host)])


@pytest.mark.parametrize("failure", [ConnectionRefusedError, AddressForbidden])
def test_a_failed_dial_resets_the_connection_only_after_the_server_has_written(sandbox, monkeypatch, failure):
    monkeypatch.setattr("runner.sandbox.network._FIRST_BYTE_SECONDS", 60)
    source = """
        connection = socket.create_connection(('api.test', 443), 0.3)
        before = fails(connection.recv, 1)
        connection.settimeout(20), fails(connection.sendall, b'GET')
        say([before, fails(connection.recv, 1)])
    """

    async def dial(host):
        raise failure("No.")

    assert run(sandbox, python(source), hosts=[Host("api.test")], dial=dial).said == ["TimeoutError", "ECONNRESET"]


@pytest.mark.parametrize("own", ["127.0.0.1", "0.0.0.0", "::", "localhost", socket.gethostname()])
@pytest.mark.parametrize("listed", ["localhost", "127.0.0.9", "127.1", "::1", "::ffff:127.0.0.1", socket.gethostname()])
def test_the_hubs_own_port_is_refused_however_it_is_spelt(own, listed):
    dialer = Dialer(PRIVATE, [Host(own, 8000)])
    try:
        socket.getaddrinfo(socket.gethostname(), None)
    except socket.gaierror:
        pytest.skip("This machine's name does not resolve.")

    with pytest.raises(AddressForbidden, match="own address"):
        dialer.addresses(Host(listed, 8000))
    assert dialer.addresses(Host(listed, 8001))


def test_the_hubs_own_port_is_refused_on_each_of_the_machines_interfaces(sandbox):
    addresses = re.findall(r"([\d.]+)\n\s+/32 host LOCAL", Path("/proc/net/fib_trie").read_text())

    assert addresses
    for each in addresses:
        with pytest.raises(AddressForbidden):
            Dialer(PRIVATE, [Host("0.0.0.0", 8000)]).addresses(Host(each, 8000))


def test_the_judgment_of_other_machines():
    dialer = Dialer(PRIVATE, [Host("0.0.0.0", 8000), Host("203.0.113.7", 443)])

    assert dialer.addresses(Host("203.0.113.7", 8000)) and dialer.addresses(Host("127.0.0.1", 443))
    for name in ("203.0.113.7", "::ffff:203.0.113.7", "169.254.169.254", "fe80::1", "0.0.0.0"):
        with pytest.raises(AddressForbidden):
            dialer.addresses(Host(name, 443))


def test_a_node_on_another_machine_is_refused_once_it_has_called():
    own = OwnAddresses([Host("127.0.0.1", 8100)])
    dialer = Dialer(PRIVATE, own)
    assert dialer.addresses(Host("203.0.113.7", 8000))

    for peer in ("203.0.113.7", "::ffff:203.0.113.8"):
        own.add_node([Host("localhost", 8000), Host("203.0.113.1", 443)], peer)

    for name, port in [("203.0.113.7", 8000), ("203.0.113.8", 8000), ("203.0.113.1", 443), ("127.0.0.1", 8100)]:
        with pytest.raises(AddressForbidden):
            dialer.addresses(Host(name, port))
    assert dialer.addresses(Host("203.0.113.7", 443)) and dialer.addresses(Host("203.0.113.9", 8000))


def test_a_large_answer_follows_a_half_close(sandbox):
    source = """
        import hashlib
        connection = socket.create_connection(('db.test', 443))
        connection.sendall(bytes(range(256)) * 20_000)
        connection.shutdown(socket.SHUT_WR)
        say(hashlib.sha256(connection.makefile('rb').read()).hexdigest())
    """

    async def echo_at_the_end(reader, writer):
        writer.write(await reader.read())

    async def scenario():
        async with every_host_is(echo_at_the_end) as (dial, _):
            return await finish(sandbox, python(source), hosts=[Host("db.test")], dial=dial)

    assert asyncio.run(scenario()).said == hashlib.sha256(bytes(range(256)) * 20_000).hexdigest()


def test_a_host_that_does_not_read_holds_the_server_back(sandbox):
    source = """
        connection = socket.create_connection(('db.test', 443), 0.3)
        say(fails(lambda: [connection.sendall(bytes(1_000_000)) for _ in range(100)]))
    """

    with socket.create_server(("127.0.0.1", 0)) as deaf:
        target = Host(*deaf.getsockname())
        ran = run(sandbox, python(source), hosts=[Host("db.test")], dial=lambda _: Dialer(PRIVATE)(target))

    assert ran.said == "TimeoutError"


def test_a_connection_past_the_limit_waits_for_another_to_close(sandbox):
    source = """
        first, second, third = [socket.create_connection(('db.test', 443)) for _ in range(3)]
        first.recv(9), second.recv(9), third.settimeout(0.2)
        waited = fails(third.recv, 9)
        first.close(), third.settimeout(20)
        say([waited, third.recv(9).decode()])
    """

    async def greet_and_stay(reader, writer):
        writer.write(b"hello")
        await asyncio.gather(reader.read(), return_exceptions=True)

    async def scenario():
        async with every_host_is(greet_and_stay) as (dial, _):
            spec = {"hosts": [Host("db.test")], "dial": dial, "limits": Limits(connections=2)}
            ran = await finish(sandbox, python(source), **spec)
            await asyncio.sleep(0.05)
            return ran

    assert asyncio.run(scenario()).said == ["TimeoutError", "hello"]


def test_the_runner_serves_a_port_inside(sandbox):
    async def send_much(reader, writer):
        writer.write(bytes(10_000_000))

    source = "say(len(socket.create_connection(('127.0.0.1', 80)).makefile('rb').read()))"

    assert run(sandbox, python(source), services={80: send_much}).said == 10_000_000


def test_connections_that_either_side_breaks_off_give_their_turn_back(sandbox):
    source = """
        import struct
        for number in range(60):
            with socket.create_connection(('db.test', 443) if number % 5 else ('localhost', 80), 20) as connection:
                fails(connection.sendall, bytes(200_000 * (number % 3)))
                if number % 4 == 0: fails(connection.recv, 1)
                if number % 2: connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))
        say(socket.create_connection(('db.test', 443), 20).recv(1).decode())
    """

    async def send_and_leave(reader, writer):
        if not writer.is_closing():
            writer.write(b"x" * 300_000)
        await asyncio.sleep(0.002)

    async def scenario():
        async with every_host_is(send_and_leave) as (dial, _):
            spec = {"hosts": [Host("db.test")], "dial": dial, "services": {80: send_and_leave}}
            return await finish(sandbox, python(source), limits=Limits(connections=2), **spec)

    assert asyncio.run(scenario()).said == "x"


def test_killing_a_server_closes_its_connections(sandbox):
    async def scenario():
        arrived, closed = asyncio.Event(), asyncio.Event()

        async def stay(reader, writer):
            arrived.set()
            await asyncio.gather(reader.read(), return_exceptions=True)
            closed.set()

        source = "held = socket.create_connection(('db.test', 443)); time.sleep(60)"
        async with every_host_is(stay) as (dial, _):
            spec = Spec(python(source), hosts=[Host("db.test")], dial=dial)
            async with asyncio.timeout(30), await sandbox.start(spec) as process:
                await arrived.wait()
                process.kill()
                await closed.wait()

    asyncio.run(scenario())


def test_node_and_python_trust_the_ca_bundle_but_cannot_read_a_key_in_it(sandbox, tmp_path):
    needs_program("node")
    (tmp_path / "ca.pem").write_bytes(AUTHORITY.private_key_pem.bytes() + AUTHORITY.cert_pem.bytes())
    made = sandbox_with(ca_bundle=str(tmp_path / "ca.pem"))
    in_python = """
        from urllib.request import urlopen
        say([urlopen('https://api.test').status, 'PRIVATE' in open(os.environ['SSL_CERT_FILE']).read()])
    """
    # `resolve4` asks DNS and not /etc/hosts, as some database drivers do.
    in_node = """
        Promise.all([fetch('https://api.test').then(reply => reply.status), dns.promises.resolve4('api.test')])
            .then(both => console.log(JSON.stringify(both)))
    """

    with LoopbackServer(lambda visit: visit.answer(200), tls=server_tls(AUTHORITY.issue_cert("api.test"))) as api:
        hosts = [Host("api.test"), Host("2001:db8::1")]
        spec = {"hosts": hosts, "dial": lambda _: Dialer(PRIVATE)(Host("127.0.0.1", api.port))}

        assert run(made, python(in_python), **spec).said == [200, False]
        assert json.loads(run(made, ["node", "-e", in_node], **spec).stdout) == [200, ["198.18.0.1"]]


def test_any_packet_gets_a_safe_name_or_no_answer():
    chance, answered = random.Random(1), 0
    query = b"id\1\0\0\1\0\0\0\0\0\0\4<\x1b\n>\4test\0\0\1\0\1"
    for _ in range(2000):
        packet = bytearray(query[: chance.choice([len(query), chance.randrange(len(query))])])
        if packet:
            packet[chance.randrange(len(packet))] = chance.randrange(256)
        try:
            name, reply = dns.answer(bytes(packet), {})
        except ValueError:
            continue
        answered += 1
        assert set(name) <= set("abcdefghijklmnopqrstuvwxyz0123456789_.-?") and reply[3] & 0xF == 3

    assert 0 < answered < 2000
