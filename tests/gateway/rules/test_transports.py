"""How a held call's progress and its server's reply reach the client, for each kind of server."""

import json

import pytest

from gateway.proxy.relay import HOLD_CONTENT_BYTES
from tests.gateway.hosted.probes import ProbeClient, set_up_probe
from tests.gateway.legacy_sse.test_sse_transport import Line, text_of
from tests.gateway.one_url.servers import error, notification, set_up, streams
from tests.gateway.rules.held import ONE_URL, Caller, Held, ask_about, at_either_url, in_background
from tests.support.approvals import approve, deny, waiting_call
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.hub import SECRET
from tests.support.loopback import eventually
from tests.support.mcp_server import SseMcpServer, text_result
from tests.support.rules import annotated_tools

LARGE = "x" * 2 * HOLD_CONTENT_BYTES


def answered_by(hub, server, caller, handler):
    server.on["tools/call"] = handler
    held = caller.held(request_id="the call")
    approve(hub, held.approval)
    return held


def in_lines(call, text):
    return json.dumps(text_result(call, text), indent=1).encode()


@at_either_url
def test_the_servers_json_and_events_are_carried_in_the_stream_that_the_hub_began(hub, server, agent, at):
    def json_of(text):
        return lambda visit, call: visit.answer(200, in_lines(call, text), {"Content-Type": "application/json"})

    def progress(call):
        return notification("progress", progressToken=call["params"]["_meta"]["progressToken"], progress=0, total=2)

    caller = Caller(agent, at)
    assert answered_by(hub, server, caller, json_of("small")).said() == "small"
    said = answered_by(hub, server, caller, json_of(LARGE + SECRET)).said()
    assert said.startswith(LARGE) and SECRET not in said

    held = answered_by(hub, server, caller, streams(progress))
    assert held.said() == "done"
    values = [each["progress"] for each in held.progress]
    assert values == sorted(set(values))
    assert held.progress[-1] == {"progressToken": "mine", "progress": 0, "total": 2}


def test_a_failing_reply_becomes_the_calls_answer_in_that_stream(hub, server, agent):
    def half_of_a_large_body(visit, call):
        visit.begin(200, {"Content-Type": "application/json", "Content-Length": str(2 * len(LARGE))})
        visit.wfile.write(in_lines(call, LARGE)[:-100])
        visit.hang_up()

    caller = Caller(agent)
    for handler, words in [
        (lambda visit, call: visit.answer(400, error(call["id"], -32602, "No such branch")), "No such branch"),
        (lambda visit, _: visit.answer(404, error(None, -32001, "Session not found")), '404, saying "Session not'),
        (lambda visit, _: visit.answer(429, f"Slow down, {SECRET}".encode()), 'HTTP 429, saying "Slow down'),
        (lambda visit, _: visit.answer(202), "gave no answer to this call, but HTTP 202"),
        (lambda visit, _: visit.answer(500, b"Out of order"), "outcome_unknown"),
    ]:
        answer = answered_by(hub, server, caller, handler).answer()
        assert answer["id"] == "the call" and SECRET not in str(answer)
        assert words in (answer["error"]["message"] if "error" in answer else text_of(answer))

    server.on["tools/call"] = half_of_a_large_body
    response = caller.push(meta={"progressToken": 1}, stream=True)
    approve(hub, waiting_call(hub))
    *_, spoiled, last, _ = response.text.split("\n\n")
    assert "\nevent: withheld\n" in spoiled and "outcome_unknown" in last


@at_either_url
def test_a_client_that_takes_no_stream_gets_json(hub, agent, at):
    caller, only_json = Caller(agent, at), {"Accept": "application/json"}
    call = in_background(lambda: caller.push(meta={"progressToken": 1}, headers=only_json))
    approve(hub, waiting_call(hub))
    assert json.loads(call.result().text)["result"]["content"][0]["text"] == "push ran"


@pytest.fixture
def sse_server(hub, closing):
    server = closing(SseMcpServer())
    server.tools = annotated_tools()
    ask_about(hub, set_up(hub, server, sse=True), "push")
    return server


@pytest.mark.slow
@pytest.mark.parametrize("posts_elsewhere", [False, True])
def test_on_http_sse_the_post_is_accepted_at_once_and_the_rest_comes_on_the_stream(
    hub, second_node, sse_server, closing, posts_elsewhere
):
    agent = hub.start_session()
    poster = agent.through(second_node) if posts_elsewhere else agent
    line = closing(Line(agent, poster))

    def hold(line):
        assert line.send("tools/call", {"name": "push", "_meta": {"progressToken": 5}}).status == 202
        progress = line.hear()["params"]
        assert progress["progressToken"] == 5
        return {"id": progress["message"].split("/")[-2]}

    def answer(line):
        return text_of(next(each for each in iter(line.hear, None) if "result" in each))

    approve(hub, hold(line))
    assert answer(line) == "push ran"
    deny(hub, hold(line), "Enough")
    assert "Enough" in answer(line)

    approval = hold(line)
    poster.post(notification("cancelled", requestId=3), qualifier=line.to)
    assert "cancelled" in answer(line)

    assert hold(line) == approval
    line.close()
    eventually(lambda: len([call for call in hub.all(f"calls/?session={agent.id}") if call["tool"]]) == 4)
    approve(hub, approval)
    assert Caller(agent, ONE_URL).push({}).said == "push ran"
    assert len(sse_server.calls) == 2


@needs_sandbox
@pytest.mark.slow
def test_a_hosted_servers_call_is_held_at_either_url(hub):
    ask_about(hub, set_up_probe(hub))
    agent = hub.start_session()
    for at in ("probe", ONE_URL):
        held = Held(ProbeClient(agent, at).run("return 6 * 7", meta={"progressToken": 1}, stream=True))
        approve(hub, held.approval)
        assert held.said() == "42"
    assert hub.all("approvals/")[0]["destination"].startswith("npm probe")
