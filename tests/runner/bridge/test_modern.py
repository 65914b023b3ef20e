"""Modern clients, and their way back to initialize."""

import pytest

from tests.runner.servers import LIFE, META, MODERN, begin_call, modern_client, processes_of, starts
from tests.support.hosted.runner import run_request
from tests.support.loopback import eventually


def test_modern_clients_share_a_process_though_their_ids_and_tokens_collide(launch):
    lease = launch(MODERN)
    client = modern_client(lease)
    step = "server.send({method: 'notifications/progress', params: {...params._meta, progress: %d}});"
    first_code = f"{step % 1} await new Promise((go) => server.go = go); {step % 3} return 'first'"

    assert client.rpc("server/discover").message["result"] == {"supportedVersions": ["2026-07-28"]}
    with client.stream(run_request(first_code, progressToken="t")) as stream:
        first = [next(stream)]
        second = list(client.stream(run_request(f"server.go(); {step % 2} return 'second'", progressToken="t")))
        first += stream

    assert [each["params"] for each in first[:2]] == [{"progressToken": "t", "progress": n} for n in (1, 3)]
    assert second[0]["params"] == {"progressToken": "t", "progress": 2}
    assert [each[-1]["result"]["content"][0]["text"] for each in (first, second)] == ['"first"', '"second"']
    assert "initialize" not in client.value("return server.seen")
    assert client.value(LIFE) != lease.plain_client().value(LIFE)
    assert (client.rpc("no/such").status, client.request("GET").status_code) == (404, 405)


def test_a_hang_up_cancels_and_only_a_call_that_asks_gets_logs(launch):
    client = modern_client(launch(MODERN))

    begin_call(client).close()

    eventually(lambda: "notifications/cancelled" in client.value("return server.seen"))
    assert client.run("log('unasked')").headers["Content-Type"] == "application/json"


@pytest.mark.parametrize(
    ("setup", "start_count"),
    [
        ("", 1),
        pytest.param("methods['server/discover'] = never", 1, marks=pytest.mark.slow),
        pytest.param("methods['server/discover'] = methods.ping = never", 2, marks=pytest.mark.slow),
        ("methods['server/discover'] = () => ({supportedVersions: ['2025-11-25']})", 1),
        ("methods['server/discover'] = () => process.exit(1)", 2),
        ("methods['server/discover'] = () => { delete methods.initialize; return {} }", 2),
    ],
    ids=["refuses", "ignores", "ignores ping too", "names only legacy versions", "dies", "is spoilt"],
)
def test_a_client_falls_back_to_initialize_whatever_a_legacy_server_does_with_discover(launch, setup, start_count):
    lease = launch(setup)

    first = modern_client(lease).rpc("server/discover", request_id="d")
    client = lease.client()
    later = [modern_client(lease).rpc("server/discover", request_id="d") for _ in range(3)]
    client.run("console.error('called')")

    assert {(each.status, each.fault, each.message["id"]) for each in [first, *later]} == {(400, None, "d")}
    eventually(lambda: "called" in lease.told("stderr") and processes_of(lease) == 1)
    assert (starts(lease), lease.told("exited")) == (start_count, "")


def test_a_modern_call_to_a_server_that_cannot_start_says_so(launch):
    reply = modern_client(launch("process.exit(4)")).run("")

    assert (reply.fault, reply.text) == ("cannot_start", "The server did not start. It exited with status 4.")


def test_a_listen_stream_outlasts_its_process_and_is_acknowledged_once(launch):
    listening = f"""methods['subscriptions/listen'] = async () => {{
        await new Promise(setImmediate);
        const id = server.got.findLast((each) => each.method == 'subscriptions/listen').id;
        server.tell = (method) => server.send({{method, params: {{_meta: {{'{META}subscriptionId': id}}}}}});
        server.tell('notifications/subscriptions/acknowledged');
        server.tell('notifications/tools/list_changed');
        await never();
    }}"""
    client = modern_client(launch(MODERN, listening))

    with client.stream({"jsonrpc": "2.0", "id": "mine", "method": "subscriptions/listen", "params": {}}) as stream:
        heard = [next(stream), next(stream)]
        assert client.run("process.exit(1)").fault == "died"
        client.run("")
        heard.append(next(stream))

    assert [each["method"].rpartition("/")[2] for each in heard] == ["acknowledged", "list_changed", "list_changed"]
    assert {each["params"]["_meta"][f"{META}subscriptionId"] for each in heard} == {"mine"}
    eventually(lambda: "notifications/cancelled" in client.value("return server.seen"))
