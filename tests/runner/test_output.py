"""What a server writes that is not MCP, and what happens when either side stops reading."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from runner.processes import server_log
from runner.processes.lines import Lines
from tests.runner.servers import begin_call
from tests.support.loopback import eventually


def test_banners_and_stderr_reach_the_hub_and_never_the_runners_log(launch, runner):
    log_line = json.dumps({"level": 30, "method": "GET"})
    lease = launch(f"console.log('Welcome!\\n[1, 2]\\n{log_line}')", values={"KEY": "a-private-value"})

    lease.client().run("process.stderr.write('key: ' + process.env.KEY, () => process.exit(1)); await never()")

    eventually(lambda: lease.told("exited"))
    assert set(lease.told("stderr").split("\n")) == {"started", "Welcome!", "[1, 2]", log_line, "key: a-private-value"}
    assert "a-private-value" not in runner.log and "Welcome" not in runner.log


def test_the_hub_never_gets_part_of_a_secret(launch):
    lease = launch(values={"KEY": "a-private-value", "PEM": "first-private-line\nsecond-private-line"})
    write = "const write = (text) => new Promise((go) => process.stderr.write(text, go));"

    lease.client().run(
        f"""{write} await write('x'.repeat({server_log.MAX_LINE_BYTES - 9}) + process.env.KEY + '\\n');
        await write(process.env.PEM.split('\\n')[1] + '\\n' + process.env.KEY.slice(0, 9));
        process.kill(process.pid, 'SIGKILL')"""
    )

    assert eventually(lambda: lease.told("exited")) == "It exited with status 137 (SIGKILL)."
    assert lease.told("stderr") == "started\n[The runner left out a line of over 32 KiB.]\n[hidden]"


def test_a_flood_of_lines_is_cut_to_the_rate_but_the_last_ones_are_kept():
    events = []
    log = server_log.ServerLog(events.append, [])

    assert not log.add(b"%d %b" % (n, b"x" * 1000) for n in range(1000))
    log.send_last_lines()

    first, last = (event.text.split("\n") for event in events)
    assert len(first) < 135 and first[0].startswith("0 ")
    assert last[0] == f"[The runner left out {980 - len(first)} lines, because the server wrote too fast.]"
    assert [line.split()[0] for line in last[1:]] == [str(n) for n in range(980, 1000)]


@pytest.mark.parametrize("chunk_size", [1, 3, 100])
def test_lines_are_the_same_however_they_arrive(chunk_size):
    class Pipe:
        text = b"one\n\nfives\ntoo long a line\ntwo\nrest"

        async def read(self, _):
            chunk, self.text = self.text[:chunk_size], self.text[chunk_size:]
            return chunk

    async def read_all():
        lines, found = Lines(Pipe(), 5), []
        while (more := await lines.read()) is not None:
            found += more
        return found, lines.unfinished

    with ThreadPoolExecutor() as pool:
        assert pool.submit(asyncio.run, read_all()).result() == ([b"one", b"", b"fives", None, b"two"], b"rest")


def test_a_message_past_the_limit_stops_the_server(launch):
    reply = launch().client().run("return 'x'.repeat(33 * 2 ** 20)")

    assert (reply.fault, "over 32 MiB" in reply.text) == ("died", True)


def test_a_server_waits_while_its_client_does_not_read_and_loses_nothing(launch):
    lease = launch()
    flood = """for (let n = 1; n <= 60; n++) {
        const line = JSON.stringify({jsonrpc: '2.0', method: 'notifications/message', params: {n, a: 'x'.repeat(1e6)}});
        const blocked = setTimeout(() => console.error('blocked'), 300);
        await new Promise((go) => process.stdout.write(line + '\\n', go));
        clearTimeout(blocked);
    } console.error('finished')"""

    with begin_call(lease.client(), flood) as call:
        eventually(lambda: "blocked" in lease.told("stderr"))
        assert "finished" not in lease.told("stderr")

        assert [each.get("params", {}).get("n") for each in call] == [*range(1, 61), None]


def test_a_call_that_waits_for_a_server_to_read_goes_to_the_next_process_if_that_one_dies(launch):
    lease = launch()
    client = lease.client()
    large = {"name": "echo", "arguments": {"a": "x" * 4_000_000}}
    stall = "process.stdin.pause(); setInterval(() => process.stdin.readableLength && process.stdin.emit('full'), 5);"
    client.run(f"{stall} process.stdin.once('full', () => {{ console.error('full'); setTimeout(process.exit, 500) }})")

    with ThreadPoolExecutor() as pool:
        written = pool.submit(client.rpc, "tools/call", large)
        eventually(lambda: "full" in lease.told("stderr"))

        assert client.value("return server.seen") == ["initialize", "notifications/initialized", "tools/call"]
        assert written.result().fault == "died"
