"""A request that the Gateway and a server could read differently is judged in every reading, or refused."""

import gzip
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.messages import BadRequest, read_messages
from policy.clients.events import EventSplitter

JSON = {"content-type": "application/json"}
FORBIDDEN = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"delete_issue"}}'
ALLOWED = FORBIDDEN.replace(b"delete_issue", b"echo")

TRICKS = [
    (b'{"id":1,"method":"tools/call","params":{"name":"delete_issue","name":"echo"}}', {}),
    (b'{"id":1,"method":"tools/call","params":{"name":"echo","Name":"delete_issue"}}', {}),
    (b'{"id":1,"method":"tools/call","params":{"name":"echo","n\\u0061me":"delete_issue"}}', {}),
    (b'{"id":1,"method":"tools/call","method":"ping","params":{"name":"delete_issue"}}', {}),
    (b'{"id":1,"METHOD":"tools/call","params":{"name":"delete_issue"}}', {}),
    ('{"id":1,"method":"tools/call","params":{"name":"echo"},"paramſ":{"name":"delete_issue"}}'.encode(), {}),
    (b'{"id":1,"method":"Tools/Call","params":{"name":"delete_issue"}}', {}),
    (b'{"id":1,"method":"tools/call\\u0000","params":{"name":"delete_issue"}}', {}),
    (b'{"id":1,"method":"tools/call","params":["delete_issue"]}', {}),
    (b'{"id":1,"method":"tools/call","params":{"name":["delete_issue"]}}', {}),
    (b'{"method":"tools/call","params":{"name":"delete_issue"}}', {}),
    (b'{"id":1,"method":"tools\\/call","params":{"name":"delete\\u005fissue"}}', {}),
    (ALLOWED + FORBIDDEN, {}),
    (b"[" + ALLOWED + b"," + FORBIDDEN + b"]", {"MCP-Protocol-Version": None}),
    (b"[[" + FORBIDDEN + b"]]", {"MCP-Protocol-Version": None}),
    (b"[" + ALLOWED + b"]", {}),
    (FORBIDDEN.decode().encode("utf-16"), {}),
    (ALLOWED, {"Content-Type": "application/json; charset=utf-7"}),
    (gzip.compress(FORBIDDEN), {"Content-Encoding": "gzip"}),
    (FORBIDDEN, {"Mcp-Method": "ping"}),
    (FORBIDDEN, {"Mcp-Name": "echo"}),
    (ALLOWED, {"Mcp-Name": "delete_issue"}),
    (ALLOWED, {"Mcp-Name": "=?base64?ZGVsZXRlX2lzc3Vl?="}),
    (b'{"id":1,"method":"ping"}', {"Mcp-Method": "tools/call", "Mcp-Name": "delete_issue"}),
    (b"[" * 100_000, {}),
]


def test_no_trick_gets_a_forbidden_tool_to_the_server(hub, server):
    hub.set_up(server, allowed_tools=["echo"])
    agent = hub.start_session()
    server.seen.clear()

    errors = [agent.post(body, headers=headers).error for body, headers in TRICKS]

    assert set(errors) == {"bad_request", "tool_denied"}
    assert server.seen == []
    assert agent.post(ALLOWED).said == "echo ran"


def test_a_header_that_disagrees_with_the_body_gets_the_protocols_own_error(agent):
    reply = agent.call(headers={"Mcp-Name": "other"})

    assert (reply.status, reply.error, reply.message["error"]["code"]) == (400, "bad_request", -32020)


def test_a_tools_own_arguments_may_repeat_and_vary_keys():
    body = b'{"id":1,"method":"tools/call","params":{"name":"echo","arguments":{"name":1,"Name":2,"name":3}}}'

    assert read_messages(body, JSON)[0][0].name == "echo"


def test_a_batch_holds_at_most_100_messages():
    def batch(size):
        return b"[" + b",".join([ALLOWED] * size) + b"]"

    assert len(read_messages(batch(100), JSON)[0]) == 100
    with pytest.raises(BadRequest, match="1 to 100"):
        read_messages(batch(101), JSON)


FRAGMENTS = [
    b"{",
    b"}",
    b"[",
    b"]",
    b",",
    b":",
    b'"id"',
    b'"method"',
    b'"params"',
    b'"name"',
    b'"tools/call"',
    b"1",
    b"null",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=3), max_size=20).map(b"".join))
def test_any_body_is_read_or_refused(body):
    with suppress(BadRequest):
        messages, _ = read_messages(body, JSON)
        assert all(message.name is not None for message in messages if message.method == "tools/call")


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([b"data: 1", b"\n", b": x"])), st.integers(1, 9))
def test_events_end_in_the_same_places_however_they_are_chunked(pieces, size):
    stream, chunked = b"".join(pieces) + b"\n\n", EventSplitter()

    found = [event for start in range(0, len(stream), size) for event in chunked.feed(stream[start : start + size])]

    assert found == EventSplitter().feed(stream)
    assert stream.startswith(b"".join(found))
