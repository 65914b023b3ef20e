"""When a process starts, stops and comes back, and what its callers hear of that."""

from pathlib import Path

import pytest

from formats.hosted.runner_api import Fault
from runner.faults import FaultError
from runner.processes.back_off import BackOff
from tests.runner.servers import LIFE, begin_call, processes_of, starts
from tests.support.hosted.runner import CLIENT, McpClient, Runner
from tests.support.loopback import eventually

SUBSCRIBING = "methods['resources/subscribe'] = methods['resources/unsubscribe'] = () => ({})"


def test_only_a_request_starts_a_process_and_only_the_last_lease_kills_it(launch):
    first = launch(mark="two-leases")
    same = {"key": first.key, "session": first.launch.session, "installation": first.launch.installation}
    second, script = launch(mark="two-leases", **same), first.plain_client()

    with script.stream():
        assert script.rpc("ping").message["result"] == {}
        assert script.post({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"}).status == 202
        assert processes_of(first) == 0
    life = script.value(LIFE)
    first.close()
    assert script.value(LIFE) == life

    with begin_call(script, "process.on('SIGTERM', () => {}); setInterval(() => {}, 1000); await never()") as call:
        second.close()
        assert list(call) == []
    eventually(lambda: processes_of(first) == 0)
    assert script.run("").fault == "no_lease"


@pytest.mark.slow
def test_a_file_that_changes_under_a_lease_does_not_run_in_its_next_process(launch, runner):
    lease = launch()
    lease.client()
    for file in Path(runner.environment["HUB_RUNNER_CACHE_DIR"]).glob("builds/*/tree/node_modules/actor/index.js"):
        with file.open("a") as code:
            code.write("server.changed = true")

    assert lease.client().value("return server.changed") is None
    assert "have changed" in runner.log


def test_a_key_cannot_be_leased_for_other_values(launch):
    first = launch(values={"KEY": "one"})

    second = launch(values={"KEY": "two"}, key=first.key, wait=False)

    eventually(lambda: second.has_ended)
    assert [event.kind for event in second.events] == ["failed"]
    assert first.plain_client().value("return process.env.KEY") == "one"


@pytest.mark.slow
def test_an_idle_process_stops_and_comes_back_as_it_was(launch, hasty_runner):
    lease = launch(SUBSCRIBING, on=hasty_runner)
    busy, client = lease.client(), lease.client(capabilities={"roots": {}})
    busy_call = begin_call(busy, "await new Promise((go) => server.go = go)")
    client.rpc("logging/setLevel", {"level": "error"})
    for method, uri in [("subscribe", "a:1"), ("subscribe", "a:2"), ("unsubscribe", "a:1")]:
        client.rpc(f"resources/{method}", {"uri": uri})

    with client.stream() as stream, busy_call:
        eventually(lambda: client.rpc("ping") and processes_of(lease) == 1)
        got = client.value("server.send({method: 'notifications/tools/list_changed'}); return server.got")

        assert next(stream)["method"] == "notifications/tools/list_changed"
        busy.run("server.go()")
        assert "result" in next(busy_call)
    assert [(each["method"], each.get("params")) for each in got[:-1]] == [
        ("initialize", CLIENT | {"capabilities": {"roots": {}}}),
        ("notifications/initialized", None),
        ("logging/setLevel", {"level": "error"}),
        ("resources/subscribe", {"uri": "a:2"}),
    ]
    assert lease.told("exited") == ""


@pytest.mark.slow
def test_an_unused_lease_ends_but_its_stream_hears_the_next_one(launch, hasty_runner):
    lease = launch(on=hasty_runner)
    client = lease.client()

    with client.stream() as stream:
        eventually(lambda: lease.has_ended, 60)
        assert (client.run("").fault, processes_of(lease)) == ("no_lease", 0)
        launch(on=hasty_runner, key=lease.key)
        client.run("server.send({method: 'notifications/tools/list_changed'})")

        assert next(stream)["method"] == "notifications/tools/list_changed"


def test_an_mcp_session_goes_on_at_another_runner_with_new_values(launch, hasty_runner):
    info = {"name": "a test", "version": "1", "icons": [{"src": "data:," + "x" * 10_000}]}
    session_id = launch(values={"KEY": "old"}).client(clientInfo=info, capabilities={"sampling": {}}).session_id

    moved = McpClient(hasty_runner, launch(on=hasty_runner, values={"KEY": "new"}).key, session_id)

    assert len(session_id) < 300
    assert moved.value("return [process.env.KEY, server.got[0].params]") == [
        "new",
        CLIENT | {"capabilities": {"sampling": {}}},
    ]


def test_a_call_in_which_the_process_dies_is_never_sent_again(launch):
    lease = launch()
    client = lease.client()

    reply = client.run("console.error('last words'); process.exit(3)")

    assert (reply.fault, reply.text) == ("died", "The server ended before it answered. It exited with status 3.")
    eventually(lambda: lease.told("exited"))
    assert [event.text.split("\n")[-1] for event in lease.events[-2:]] == ["last words", "It exited with status 3."]
    assert client.value("return server.seen").count("tools/call") == 1


def test_a_session_that_crashes_its_process_waits_alone(launch):
    crasher, other = (launch(installation="crashed on purpose", mark="one-digest") for _ in range(2))
    script = crasher.plain_client()

    assert [script.run("process.exit(1)").fault for _ in range(3)] == ["died"] * 3
    refused = eventually(lambda: (reply := script.run("process.exit(1)")).fault == "backing_off" and reply)

    assert "times in a row. It exited with status 1. Try again in " in refused.text
    assert other.plain_client().value("return 1") == 1


def test_failed_starts_make_only_the_same_handshake_with_the_same_values_wait(launch):
    setup = "const greet = methods.initialize; methods.initialize = (p) => p.odd ? process.exit(2) : greet(p)"

    def lease(value="first"):
        return launch(setup, installation="fails to start", mark="one-digest", values={"KEY": value})

    def fault(value="first", **params):
        return lease(value).plain_client().initialize(**params).fault

    assert [fault(odd=True) for _ in range(3)] == ["cannot_start"] * 3
    eventually(lambda: fault(odd=True) == "backing_off")
    assert (fault(), fault("second", odd=True)) == (None, "cannot_start")


def test_the_wait_doubles_up_to_a_minute_and_is_forgotten():
    now = 0
    back_off = BackOff(lambda: now)

    def wait_after_a_failure():
        back_off.add_failure("It fell.", "it")
        try:
            back_off.check("another", "it")
        except FaultError as error:
            assert error.fault == Fault.BACKING_OFF  # noqa: PT017
            return int(error.sentence.split()[-2])
        return 0

    assert [wait_after_a_failure() for _ in range(9)] == [0, 0, 2, 4, 8, 16, 32, 60, 60]
    now = 60
    back_off.check("it")
    now = 600
    assert wait_after_a_failure() == 0


@pytest.mark.slow
def test_at_a_limit_the_longest_idle_gives_way_and_only_then_a_call_is_refused(launch):
    with Runner(HUB_RUNNER_MAX_RUNNING="3", HUB_RUNNER_MAX_PER_SESSION="2") as runner:
        ana, ben = launch(on=runner), launch(on=runner)
        first, second = ana.client(), ana.client()
        life = first.value(LIFE)
        third = ana.client()
        assert first.value(LIFE) == life

        with begin_call(first), begin_call(third), begin_call(ben.client()) as bens_call:
            refusals = [second.run(""), ben.plain_client().run("")]
            eventually(lambda: runner.running == 3)
            bens_call.close()
            eventually(lambda: ben.plain_client().run("").status == 200)

        assert [each.fault for each in refusals] == ["too_many"] * 2
        assert "is 2 (HUB_RUNNER_MAX_PER_SESSION)" in refusals[0].text
        assert "is 3 (HUB_RUNNER_MAX_RUNNING)" in refusals[1].text
        assert (starts(ana), runner.errors) == (3, [])


@pytest.mark.slow
def test_a_server_that_never_answers_its_handshake_is_stopped(launch):
    with Runner(HUB_RUNNER_START_SECONDS="1") as runner:
        lease = launch("methods.initialize = never", on=runner)

        reply = lease.plain_client().run("")

        assert (reply.fault, "within 1 s (HUB_RUNNER_START_SECONDS)" in reply.text) == ("cannot_start", True)
        eventually(lambda: processes_of(lease) == 0)
