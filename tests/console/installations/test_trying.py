import json

import pytest

from gateway.models import Call
from sessions.models import Session
from tests.console.installations.test_tool_argument_forms import SCHEMA
from tests.gateway.legacy_sse.test_sse_transport import install as install_on_sse
from tests.interop import sdk_server
from tests.support.hub import SECRET
from tests.support.loopback import eventually
from tests.support.mcp_server import SseMcpServer, result, text_result, tool
from tests.support.visitor import Visitor

pytestmark = pytest.mark.both_databases


def trying(person, installation, name):
    return Visitor(person).open(f"/mcp/{installation['path']}").follow("Try a tool").follow(name)


@pytest.mark.parametrize("streams", [False, True], ids=["stateless JSON", "stateful event stream"])
def test_a_members_call_crosses_the_gateway_and_the_page_gets_no_secret(hub, server, streams):
    def echo(visit, message):
        reply = text_result(message, f"<script>{message['params']['arguments']} {visit.headers['Authorization']}")
        if not streams:
            return visit.answer(200, reply)
        visit.begin_stream()
        visit.event({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "…"}})
        visit.event(reply)
        return visit.chunk(b"")

    server.tools, server.session_id = [tool("echo", inputSchema=SCHEMA)], "kept-1" if streams else None
    server.on["tools/call"] = echo
    member = trying(hub.person("ada"), hub.set_up(server), "echo")
    assert "<b>What</b> to say." in member.words and member.each(".inner-fields code") == ["owner.login"]

    member.press("Call the tool", **{"argument-text": "hello", "argument-limit": "3"})

    assert member.each("#result + .badge") == ["Succeeded"]
    assert "<script>{'text': 'hello', 'limit': 3} Bearer [masked]" in member.words
    assert SECRET not in member.response.text and "hubs_" not in member.response.text
    assert member.typed("argument-text") == "hello"
    assert [call.headers["Mcp-Session-Id"] for call in server.calls] == [server.session_id]
    assert Session.objects.get().state == "ended"
    record = eventually(lambda: Call.objects.filter(tool="echo", session_id=Session.objects.get().pk).first())
    assert (record.member, record.repo, record.outcome) == ("ada", "acme/web", "ok")

    assert json.loads(member.press("Edit as JSON").typed("arguments")) == {"text": "hello", "limit": 3}
    assert "not JSON" in member.press("Call the tool", arguments="{oops").error_beside("arguments")
    assert "{'more': [None]}" in member.press("Call the tool", arguments='{"more": [null]}').words
    assert member.press("Edit as fields", arguments='{"limit": 4}').typed("argument-limit") == "4"
    assert len(server.calls) == 2


def test_policy_and_pins_refuse_the_page_as_they_do_an_agent(hub, server):
    installation = hub.set_up(server, allowed_tools=["echo"])
    assert "answered: tool_denied" in trying(hub, installation, "delete_issue").press("Call the tool").words

    server.tools = [tool("echo", "Now it does something else.")]
    assert "answered: tool_drift" in trying(hub, installation, "echo").press("Call the tool").words

    hub.patch(hub.endpoint, {"release": []})
    assert "answered: not_released" in trying(hub, installation, "echo").press("Call the tool").words
    assert server.calls == []


def test_odd_answers_are_shown_as_text_and_a_lost_call_is_not_sent_again(hub, server):
    def large_event(visit, call):
        visit.begin_stream()
        visit.event(text_result(call, "A large event" + "." * 2_000_000))
        visit.chunk(b"")

    member = trying(hub, hub.set_up(server, scope="global"), "echo")
    image, long = {"type": "image", "mimeType": "image/png", "data": "AAAA"}, {"type": "text", "text": "x" * 200_000}
    answers = {
        "A large event": large_event,
        "image/png, 3 bytes, not shown": lambda visit, call: visit.answer(200, result(call, {"content": [image]})),
        "Text, cut short": lambda visit, call: visit.answer(200, result(call, {"content": [long]})),
        "is not valid MCP": lambda visit, call: visit.answer(200, result(call, {"content": 7})),
        "No such issue.": lambda visit, call: visit.answer(
            200, {"jsonrpc": "2.0", "id": call["id"], "error": {"code": -32602, "message": "No such issue."}}
        ),
        "answered: outcome_unknown": lambda visit, call: visit.hang_up(),
    }
    for words, server.on["tools/call"] in answers.items():
        assert words in member.press("Call the tool").words

    assert len(server.calls) == len(answers)


def test_the_official_sdks_server_is_called_in_the_newest_protocol(hub):
    with sdk_server.running() as server:
        installation = hub.set_up(server)
        server.progress_heard.release(2)

        assert (
            "Counted to 2." in trying(hub, installation, "count").press("Call the tool", **{"argument-to": "2"}).words
        )
        assert "Failed" in trying(hub, installation, "greet").press("Call the tool").words


def test_a_tool_of_a_legacy_sse_server_can_be_tried(hub, closing):
    hub.wait_until(installation := install_on_sse(hub, closing(SseMcpServer())))

    assert "echo ran" in trying(hub, installation, "echo").press("Call the tool").words
