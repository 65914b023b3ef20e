"""A request that the Gateway and a server could read differently is judged in every reading, or refused."""

import gzip
import json
from collections import Counter
from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formats.server_sent_events import EventSplitter
from gateway.protocol.messages import BadRequest, read_messages
from gateway.protocol.outer_json import SMALL_BYTES
from tests.gateway.slices import finished

JSON = {"content-type": "application/json"}
FORBIDDEN = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"delete_issue"}}'
ALLOWED = FORBIDDEN.replace(b"delete_issue", b"echo")


@pytest.fixture(params=[0, SMALL_BYTES], ids=["small", "large"])
def read(request):
    """A large body is read by other code than a small one."""
    return lambda body: finished(read_messages(body + b" " * request.param, JSON))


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

    errors = [
        agent.post(body + padding, headers=headers).error
        for body, headers in TRICKS
        for padding in (b"", b" " * SMALL_BYTES)
    ]

    assert set(errors) == {"bad_request", "tool_denied"}
    assert server.seen == []
    assert agent.post(ALLOWED).said == "echo ran"


def test_a_header_that_disagrees_with_the_body_gets_the_protocols_own_error(agent):
    reply = agent.call(headers={"Mcp-Name": "other"})

    assert (reply.status, reply.error, reply.message["error"]["code"]) == (400, "bad_request", -32020)


def test_a_tools_own_arguments_may_repeat_and_vary_keys(read):
    body = b'{"id":1,"method":"tools/call","params":{"name":"echo","arguments":{"name":1,"Name":2,"name":3}}}'

    assert read(body)[0][0].name == "echo"


def test_a_batch_holds_at_most_100_messages(read):
    def batch(size):
        return b"[" + b",".join([ALLOWED] * size) + b"]"

    assert len(read(batch(100))[0]) == 100
    with pytest.raises(BadRequest, match="1 to 100"):
        read(batch(101))


NAMES = ['"echo"', '"delete_issue"', '"delete\\u005fissue"', '["delete_issue"]', "null"]
METHODS = ['"tools/call"', '"tools\\/call"', '"ping"', '"Tools/Call"', '"tools/call\\u0000"']
# A second value for each key that the Gateway reads, and ways to write the key that some parser takes for the same.
SECOND = {"name": '"other"', "method": '"tools/call"', "params": '{"name":"other"}'}
SPELLINGS = [str, str.title, lambda key: key.replace("s", "ſ"), "{}\\u0000".format]


@st.composite
def any_message(draw):
    """JSON text, in which one key may come twice."""
    doubled = draw(st.sampled_from([None, *SECOND]))

    def as_text(**values):
        members = [f'"{key}":{value}' for key, value in values.items()]
        if doubled in values:
            spelled = draw(st.sampled_from(SPELLINGS))(doubled)
            members.insert(draw(st.sampled_from([0, len(members)])), f'"{spelled}":{SECOND[doubled]}')
        return "{" + ",".join(members) + "}"

    name = draw(st.sampled_from(NAMES))
    params = as_text(name=name) if doubled else draw(st.sampled_from([as_text(name=name), "{}", name]))
    return as_text(id="7", method=draw(st.sampled_from(METHODS)), params=params)


BODIES = any_message() | any_message().map(lambda last: f"[{ALLOWED.decode()},{last}]")


def tools_called(body, *, first_key_wins, is_lenient):
    """What a server would call, by message. A lenient one ignores case, as Go does, and stops at a NUL, as C does."""

    def plain(text):
        return text.partition("\0")[0].casefold() if is_lenient else text

    def as_object(pairs):
        return {plain(key): value for key, value in (reversed(pairs) if first_key_wins else pairs)}

    parsed = json.loads(body, object_pairs_hook=as_object)
    return {
        number: message["params"].get("name") if isinstance(message["params"], dict) else None
        for number, message in enumerate(parsed if isinstance(parsed, list) else [parsed])
        if plain(message["method"]) == "tools/call"
    }


def test_a_body_is_refused_unless_every_server_would_call_the_tools_that_the_gateway_read(read):
    outcomes = Counter()

    @settings(derandomize=True, database=None, deadline=None, max_examples=600)
    @given(BODIES)
    def check(body):
        try:
            messages, _ = read(body.encode())
        except BadRequest:
            outcomes["refused"] += 1
            return
        names = {number: each.name for number, each in enumerate(messages) if each.method == "tools/call"}
        outcomes["calls a tool" if names else "calls none"] += 1
        assert None not in names.values()
        for first_key_wins, is_lenient in product([False, True], repeat=2):
            assert tools_called(body, first_key_wins=first_key_wins, is_lenient=is_lenient) == names

    check()

    assert min(outcomes[each] for each in ("refused", "calls a tool", "calls none")) >= 10, outcomes


def test_a_body_with_any_one_byte_damaged_is_refused_or_read_as_json_reads_it(read):
    methods = set()
    for position, noise in product(range(len(ALLOWED)), [b"", b"\0", b"\xff", b'"', b"\\", b"[", b"}", b"x"]):
        body = ALLOWED[:position] + noise + ALLOWED[position + 1 :]
        with suppress(BadRequest):
            [message], _ = read(body)
            assert message.method == json.loads(body).get("method", "")
            methods.add(message.method)

    assert methods > {"", "tools/call"}


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([b"data: 1", b"\n", b": x"])), st.integers(1, 9))
def test_events_end_in_the_same_places_however_they_are_chunked(pieces, size):
    stream, chunked = b"".join(pieces) + b"\n\n", EventSplitter()

    found = [event for start in range(0, len(stream), size) for event in chunked.feed(stream[start : start + size])]

    assert found == EventSplitter().feed(stream)
    assert found and b"".join(found) in (stream, stream[:-1])
