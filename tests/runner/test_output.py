"""What a server writes that is not MCP, and what happens when either side stops reading."""

import asyncio
import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from requests import RequestException

from runner.bridge import messages
from runner.processes import server_log
from runner.processes.lines import Lines
from tests.runner.servers import begin_call
from tests.support.hosted.runner import run_request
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


def test_a_message_of_countless_values_is_not_taken_apart():
    values = b",".join(b'"%d":[]' % n for n in range(2 * messages.MAX_VALUES))
    batch, loose, params = (
        b"[%b{}]" % (b"{}," * messages.MAX_VALUES),
        b'{"result":{%b,"a":NaN}}' % values,
        b"{%b}" % values,
    )

    tracemalloc.start()
    try:
        found = [messages.read(batch), messages.read(loose), messages.value_at(params, "a"), messages.value_at(params)]
        most_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert found == [None] * 4 and most_bytes < 2 * len(loose)


def test_a_large_answer_passes_but_not_a_notification_that_would_be_taken_apart(launch):
    many = f"Array({messages.MAX_VALUES}).fill(0)"
    progress = f"server.send({{method: 'notifications/progress', params: {{...params._meta, progress: {many}}}}})"

    reply = launch().client().post(run_request(f"{progress}; return {many}", progressToken=1))

    assert reply.headers["Content-Type"] == "application/json"
    assert len(json.loads(reply.said)) == messages.MAX_VALUES


@pytest.mark.parametrize("form", ['{"jsonrpc":"2.0","id":ID,"result":DEEP}', '{"result":DEEP,"jsonrpc":"2.0","id":ID}'])
def test_an_answer_that_cannot_be_read_ends_its_call(launch, form):
    line = f"'{form}'.replace('ID', server.got.at(-1).id).replace('DEEP', '['.repeat(50000) + ']'.repeat(50000))"

    reply = launch().client().run(f"await new Promise(setImmediate); console.log({line}); await never()")

    assert "broken or too deep" in reply.message["error"]["message"]


@pytest.mark.slow
def test_a_client_that_reads_nothing_is_cut_off_and_the_servers_other_calls_go_on(launch, hasty_runner):
    lease = launch(on=hasty_runner)
    client = lease.client()
    flood = "for (let n = 0; n < 40; n++) server.send({method: 'notifications/big', params: {a: 'x'.repeat(1e6)}});"

    with client.stream() as unread:
        assert client.value(f"{flood} return 1") == 1
        with pytest.raises(RequestException):
            list(unread)


@pytest.mark.slow
def test_a_call_is_refused_unsent_if_the_server_reads_nothing(launch, hasty_runner):
    client = launch(on=hasty_runner).client()
    large = {"name": "echo", "arguments": {"a": "x" * 2_000_000}}

    with (
        ThreadPoolExecutor() as pool,
        begin_call(client, "process.stdin.pause(); await new Promise((go) => setTimeout(go, 1e6))"),
    ):
        calls = [pool.submit(client.rpc, "tools/call", large, request_id) for request_id in (2, 3)]
        refused = next(as_completed(calls)).result()
        client.request("DELETE")

    assert (refused.fault, "has not caught up" in refused.text) == ("too_many", True)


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
