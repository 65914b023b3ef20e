"""A released secret that a server echoes never reaches the agent."""

import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policy.masking import Mask
from tests.support.hub import SECRET
from tests.support.mcp_server import text_result, tool

AWKWARD = 'sk/9f+3"a\\b<c>=d e'


def test_an_echo_is_masked_in_the_body_the_headers_and_errors(agent, server):
    def echo(visit, message):
        visit.answer(200, text_result(message, visit.headers["Authorization"]), {"Mcp-Debug": SECRET})

    server.on |= {"tools/call": echo, "ping": lambda visit, _: visit.answer(400, f"Bad key {SECRET}".encode())}

    call = agent.call()

    assert (call.said, call.headers["Mcp-Debug"]) == ("Bearer [masked]", "[masked]")
    assert agent.rpc("ping").text == "Bad key [masked]"


@pytest.mark.parametrize("padding", [0, 3 * 2**20])
@pytest.mark.parametrize("content_type", ["application/json", "text/event-stream"])
def test_an_echo_is_masked_across_chunks(agent, server, content_type, padding):
    def echo(visit, message):
        body = json.dumps(text_result(message, "x" * padding + SECRET + "y" * padding)).encode()
        body = b"data: %s\n\n" % body if "stream" in content_type else body
        middle = body.index(SECRET.encode()) + 9
        visit.begin_stream(content_type)
        visit.chunk(body[:middle])
        # Lets the Gateway read the first half by itself.
        agent.rpc("ping")
        visit.chunk(body[middle:])
        visit.chunk(b"")

    server.on["tools/call"] = echo

    assert agent.call().said == "x" * padding + "[masked]" + "y" * padding


def test_an_echo_in_a_tool_or_a_failure_is_never_stored_or_shown(hub, server):
    server.tools = [tool("echo", f"Runs as {SECRET}.")]
    installation = hub.set_up(server)

    assert "Runs as [masked]." in hub.start_session().rpc("tools/list").text
    assert [each["state"] for each in hub.all(installation["path"] + "tools/")] == ["approved"]

    failure = {"code": -32603, "message": f"Bad key {SECRET}"}
    server.on["tools/list"] = lambda visit, asked: visit.answer(
        200, {"jsonrpc": "2.0", "id": asked["id"], "error": failure}
    )
    hub.post(installation["path"] + "check/")

    assert "Bad key [masked]" in hub.wait_until(installation, "unreachable")["problems"][0]
    assert not hub.has_written(SECRET)


@pytest.mark.parametrize(
    "spelled",
    [
        AWKWARD,
        json.dumps(AWKWARD)[1:-1],
        json.dumps(json.dumps(AWKWARD))[3:-3],
        json.dumps(AWKWARD)[1:-1].replace("/", "\\/").replace("<", "\\u003c").replace("+", "\\u002B"),
        quote(AWKWARD, safe=""),
    ],
)
def test_the_usual_escapes_hide_nothing_from_the_mask(spelled):
    assert Mask([AWKWARD]).text(f"({spelled})") == "([masked])"


def test_a_secret_is_masked_from_12_characters():
    assert Mask(["a" * 11, "b" * 12]).text("a" * 11 + "b" * 12) == "a" * 11 + "[masked]"


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([SECRET, SECRET[:-1], "\n", "lin", "z" * 300])), st.integers(1, 50))
def test_chunking_changes_nothing_and_a_finished_line_is_never_held(pieces, size):
    body, mask = "".join(pieces).encode(), Mask([SECRET])
    sent = held = b""
    for start in range(0, len(body), size):
        now, held = mask.split(held + body[start : start + size])
        sent += now
        assert b"\n" not in held

    assert sent + held == body.replace(SECRET.encode(), b"[masked]")
