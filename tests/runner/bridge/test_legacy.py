"""Clients with an MCP session, and scripts with none."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runner.servers import LIFE, begin_call, processes_of, starts
from tests.support.hosted.runner import McpClient, run_request
from tests.support.loopback import eventually

INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}


def cancel(request_id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}


def test_each_mcp_session_has_its_own_process_until_it_is_deleted(launch):
    lease = launch()
    one, other = lease.client(), lease.client()

    assert one.post(INITIALIZED).status == 202
    assert one.value("return server.seen") == ["initialize", "notifications/initialized", "tools/call"]
    assert one.value(LIFE) == one.value(LIFE) != other.value(LIFE)

    with one.stream() as stream:
        assert one.request("DELETE").status_code == 200
        assert list(stream) == []
    eventually(lambda: processes_of(lease) == 1)
    assert (one.run("").status, one.run("").fault, other.run("").status) == (404, None, 200)


def test_scripts_need_no_handshake_and_may_all_use_one_id(launch):
    lease = launch()
    wait_for_all = "server.n = (server.n ?? 0) + 1; while (server.n < 4) await new Promise((go) => setTimeout(go, 5));"

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda n: lease.plain_client().run(f"{wait_for_all} return {n}"), range(4)))

    assert [(each.message["id"], each.said) for each in replies] == [(1, "0"), (1, "1"), (1, "2"), (1, "3")]
    assert {each.headers["Content-Type"] for each in replies} == {"application/json"}
    assert lease.plain_client().value("return server.seen.slice(0, 2)") == ["initialize", "notifications/initialized"]
    assert lease.plain_client().value("return (await server.ask('roots/list')).error.code") == -32601


def test_progress_goes_to_its_own_call_and_a_cancelled_call_ends(launch):
    client = launch().client()
    progress = "server.send({method: 'notifications/progress', params: {...params._meta, progress: 1}});"

    with client.stream(run_request(f"{progress} await never()", "é", progressToken="é")) as first:
        assert next(first)["params"] == {"progressToken": "é", "progress": 1}
        second = list(client.stream(run_request(progress, 2, progressToken=7)))
        assert client.post(cancel("é")).status == 202
        [ending] = first

    assert (second[0]["params"]["progressToken"], second[1]["id"]) == (7, 2)
    assert (ending["id"], ending["error"]["code"]) == ("é", -32800)
    _, _, call, _, cancelled, _ = client.value("return server.got")
    assert cancelled["params"] == {"requestId": call["id"]}


def test_a_hang_up_cancels_only_without_an_mcp_session(launch):
    lease = launch()
    client, script = lease.client(), lease.plain_client()

    begin_call(client).close()
    begin_call(script).close()

    eventually(lambda: "notifications/cancelled" in script.value("return server.seen"))
    assert "notifications/cancelled" not in client.value("return server.seen")


def test_a_servers_request_goes_on_the_open_call_and_its_answer_comes_back(launch):
    client = launch().client()
    code = "await server.ask('ping'); return (await server.ask('sampling/createMessage', {n: 1})).result"

    with client.stream() as _, client.stream(run_request(code)) as call:
        asked = next(call)
        assert client.post({"jsonrpc": "2.0", "id": "asked-1", "result": "not asked"}).status == 202
        assert client.post({"jsonrpc": "2.0", "id": asked["id"], "result": "sampled"}).status == 202

        assert (asked["method"], asked["params"]) == ("sampling/createMessage", {"n": 1})
        assert next(call)["result"]["content"][0]["text"] == '"sampled"'


def test_with_no_open_call_messages_wait_for_a_stream_within_bounds(launch):
    client = launch().client()
    updates = "for (let n = 0; n < 150; n++) server.send({method: 'notifications/resources/updated', params: {n}})"

    assert client.run(updates).headers["Content-Type"] == "application/json"
    with client.stream() as stream:
        assert [next(stream)["params"]["n"] for _ in range(100)] == list(range(50, 150))
        client.run("setTimeout(() => { log('later'); server.ask('roots/list') }, 1)")
        assert [next(stream)["method"] for _ in range(2)] == ["notifications/message", "roots/list"]


def test_a_client_with_no_stream_is_asked_on_its_next_call(launch):
    client = launch().client()
    client.run("server.roots = server.ask('roots/list')", headers={"Accept": "application/json"})

    with client.stream(run_request("return (await server.roots).result")) as call:
        client.post({"jsonrpc": "2.0", "id": next(call)["id"], "result": 5})

        assert next(call)["result"]["content"][0]["text"] == "5"


def test_a_batch_is_answered_as_one(launch):
    client = launch().client(protocolVersion="2025-03-26")
    ping = {"jsonrpc": "2.0", "id": "p", "method": "ping"}

    answers = client.post(
        [run_request("return 1", "a"), INITIALIZED, ping, run_request("return 'x'.repeat(1e3)")]
    ).message
    large = list(client.stream([run_request("return 'x'.repeat(5e6)", n) for n in range(3)]))

    assert {each["id"] for each in answers} == {"a", "p", 1}
    assert [each["id"] for each in large] == [0, 1, 2]
    assert client.post([INITIALIZED]).status == 202


def test_awkward_and_large_messages_pass_whole(launch):
    client = launch().client()
    text = "line\nbreak \u2028 é " + "x" * 3_000_000
    echo = {"jsonrpc": "2.0", "id": 1.5, "method": "tools/call", "params": {"name": "echo", "arguments": {"a": text}}}

    reply = client.post(json.dumps(echo, indent=2, ensure_ascii=False).encode())

    assert (reply.message["id"], json.loads(reply.said)) == (1.5, {"a": text})
    half_a_pair = "server.send({id: server.got.at(-1).id, result: {text: '\\ud83d'}}); await never()"
    assert (
        client.run(f"await null; await new Promise(setImmediate); {half_a_pair}").message["result"]["text"] == "\ud83d"
    )


@pytest.mark.parametrize(
    ("body", "session_id", "status"),
    [
        (b"{", None, 400),
        (b"[]", None, 400),
        (b"[" * 100_000, None, 400),
        ([INITIALIZED] * 101, None, 400),
        ({"jsonrpc": "2.0", "id": 1, "method": "initialize"}, None, 400),
        ({"id": 1, "method": "initialize", "params": {"capabilities": {"roots": {"a": "x" * 2000}}}}, None, 400),
        (run_request(""), "never-given", 404),
        (run_request(""), "0~é", 404),
    ],
    ids=range(8),
)
def test_a_bad_request_is_refused_before_anything_starts(runner, body, session_id, status):
    reply = McpClient(runner, "a key with no lease", session_id).post(body)

    assert (reply.status, reply.fault) == (status, None)
    assert reply.message["error"]["message"]


def test_a_refused_handshake_reaches_the_client_and_gives_no_session(launch):
    lease = launch("delete methods.initialize")
    client = lease.plain_client()

    assert client.initialize().message["error"]["message"] == "Method not found"
    assert client.session_id is None
    assert "refused the MCP handshake" in client.run("").text
    eventually(lambda: starts(lease) == 2 and processes_of(lease) == 0)
