"""What crosses the Gateway, and what never does."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agent import Reply, events
from tests.support.hub import REPO, SECRET
from tests.support.loopback import eventually
from tests.support.mcp_server import text_result
from tests.support.packages import API_KEY, header_secrets

PROGRESS = {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progressToken": 1, "progress": 1}}


@pytest.mark.parametrize("qualifier", ["linear", "linear/"])
def test_a_call_is_served_with_or_without_a_last_slash(agent, server, qualifier):
    reply = agent.call(qualifier=qualifier)

    assert (reply.status, reply.error, reply.said) == (200, None, "echo ran")
    assert server.calls[0].headers["Authorization"] == f"Bearer {SECRET}"


def test_the_body_and_the_mcp_headers_arrive_as_they_were_sent(agent, server):
    body = b'{ "jsonrpc":"2.0", "id":1,"method":"tools/call","params":{"name":"echo","arguments":{"n":1.10e400}}}'
    mcp = {
        "Mcp-Method": "tools/call",
        "Mcp-Name": "=?base64?ZWNobw==?=",
        "Mcp-Param-Region": "eu",
        "Last-Event-ID": "4",
    }

    assert agent.post(body, headers=mcp).said == "echo ran"

    assert server.calls[0].body == body
    assert {name: server.calls[0].headers[name] for name in mcp} == mcp
    assert server.calls[0].headers["MCP-Protocol-Version"] == "2025-11-25"


def test_the_servers_url_is_dialled_as_its_manifest_spells_it(hub, server):
    server.url += "/v2?path=a%2Fb"
    hub.set_up(server)

    hub.start_session().call(qualifier="linear?path=other")

    assert server.calls[0].path == "/mcp/v2?path=a%2Fb"


def test_the_callers_token_and_cookies_never_go_out(hub, server):
    hub.stock(server.url, auth=header_secrets(API_KEY | {"header": "X-Api-Key", "template": "{value}"}))
    hub.approve(server.origin)
    hub.install(values={"apiKey": SECRET})
    agent = hub.start_session()

    agent.call(headers={"Cookie": "a=crumb", "X-Api-Key": "forged", "X-Forwarded-For": "here", "Mcp-Session_Id": "x"})

    sent = server.calls[0].headers
    assert sent.get_all("X-Api-Key") == [SECRET]
    assert not {"authorization", "cookie", "x-forwarded-for", "mcp-session_id"} & set(map(str.lower, sent))
    assert not server.saw(agent.token)


def test_the_servers_cookies_and_challenges_never_come_back(agent, server):
    extra = {"Set-Cookie": "a=crumb", "WWW-Authenticate": "Bearer", "Location": "/", "Hub-Error": "forged"}
    server.on["tools/call"] = lambda visit, message: visit.answer(200, text_result(message, "ran"), extra)

    reply = agent.call()
    agent.call()

    assert reply.said == "ran"
    assert not any(name in reply.headers for name in extra)
    assert "Cookie" not in server.calls[1].headers


def test_connections_to_the_server_are_reused(agent, server):
    for _ in range(5):
        agent.call()

    assert len({call.peer for call in server.calls}) == 1


def test_each_event_arrives_before_the_next_is_sent(agent, server):
    first_arrived = threading.Event()

    def stream(visit, message):
        visit.begin_stream()
        visit.chunk(b": hello\r\n\r\nid: 1\nretry: 500\ndata:\n\n")
        visit.event(PROGRESS)
        assert first_arrived.wait(20)
        visit.event(text_result(message, "done"))
        visit.chunk(b"")

    server.on["tools/call"] = stream
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}}
    response = agent.request("POST", call, stream=True)
    received = b""
    for chunk in response.iter_content(None):
        if b"notifications/progress" in (received := received + chunk):
            first_arrived.set()

    assert response.headers["X-Accel-Buffering"] == "no"
    assert received.startswith(b": hello\r\n\r\nid: 1\nretry: 500\ndata:\n\n")
    assert events(received.decode()) == [PROGRESS, text_result(call, "done")]


def test_notifications_and_responses_get_the_servers_202(agent):
    assert agent.post({"jsonrpc": "2.0", "method": "notifications/initialized"}).status == 202
    assert agent.post({"jsonrpc": "2.0", "id": 5, "result": {}}).status == 202


def test_get_and_delete_get_the_servers_own_answer(agent):
    assert [Reply(agent.request(method)).status for method in ("GET", "DELETE", "PUT")] == [405, 405, 405]
    assert [Reply(agent.request(method)).error for method in ("GET", "DELETE", "PUT")] == [None, None, "bad_request"]


def test_a_batch_of_2025_03_26_is_carried(agent):
    batch = [{"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": {"name": "echo"}} for n in (1, 2)]

    reply = agent.post(batch, headers={"MCP-Protocol-Version": None})

    assert reply.message == [text_result(message, "echo ran") for message in batch]


@pytest.mark.parametrize("content_type", ["application/json", "text/event-stream"])
def test_a_large_reply_waits_for_a_slow_reader(agent, server, content_type):
    megabyte, written = b"x" * 2**20, []

    def flood(visit, message):
        before, after = json.dumps(text_result(message, "@")).encode().split(b"@")
        visit.begin_stream(content_type)
        visit.chunk(b"data: " * ("stream" in content_type) + before)
        for _ in range(64):
            visit.chunk(megabyte)
            written.append(1)
        visit.chunk(after + b"\n\n")
        visit.chunk(b"")

    server.on["tools/call"] = flood
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}}
    response = agent.request("POST", call, stream=True)
    # Round trips through the same event loop give it every chance to read ahead.
    for _ in range(30):
        agent.rpc("ping")

    assert len(written) < 40
    assert Reply(response).said == "x" * 64 * 2**20


def test_the_servers_stream_is_closed_when_the_caller_leaves(agent, server):
    left = threading.Event()

    def listen(visit, _):
        visit.begin_stream()
        visit.wait_until_the_caller_leaves()
        left.set()

    server.on["GET"] = listen
    agent.listen().close()

    assert left.wait(20)


def test_an_mcp_session_belongs_to_the_session_that_opened_it(hub, agent, server):
    server.session_id = "upstream.7"
    signed = {"Mcp-Session-Id": agent.rpc("initialize").headers["Mcp-Session-Id"]}

    assert agent.call(headers=signed).said == "echo ran"
    assert hub.start_session().call(headers=signed).status == 404
    assert agent.call(headers={"Mcp-Session-Id": "upstream.7"}).status == 404
    assert [call.headers["Mcp-Session-Id"] for call in server.calls] == ["upstream.7"]


def test_a_web_page_of_another_origin_is_refused(hub, agent):
    assert agent.call(headers={"Origin": "https://evil.example"}).status == 403
    assert agent.call(headers={"Origin": "null"}).status == 403
    assert agent.call(headers={"Origin": hub.url}).said == "echo ran"


def test_calls_and_denials_are_recorded_without_arguments_or_results(hub, installation, agent):
    agent.call()
    agent.call(qualifier="missing")

    denied, call = eventually(lambda: len(rows := hub.all(f"calls/?session={agent.id}")) == 2 and rows)

    assert call == call | {"member": "operator", "repo": REPO, "installation": installation["id"]}
    assert (call["method"], call["tool"], call["outcome"]) == ("tools/call", "echo", "ok")
    assert call["duration_ms"] > 0
    assert (denied["qualifier"], denied["outcome"]) == ("missing", "not_installed")
    assert hub.has_written("not_installed")
    assert not any(map(hub.has_written, ["a private argument", "echo ran", SECRET, agent.token, hub.token]))


def test_calls_that_overlap_each_get_their_own_verdict_and_answer(agent, server):
    numbers, four_at_once = range(24), threading.Barrier(4, timeout=20)

    def answer(visit, message):
        four_at_once.wait()
        visit.answer(200, text_result(message, f"ran {message['params']['arguments']['n']}"))

    def call(n):
        reply = agent.rpc("tools/call", {"name": "echo" if n % 2 else "unheard_of", "arguments": {"n": n}})
        return reply.error or reply.said

    server.on["tools/call"] = answer
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(call, numbers)) == [f"ran {n}" if n % 2 else "unknown_tool" for n in numbers]
    assert len(server.calls) == 12
