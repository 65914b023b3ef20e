"""Rules that allow and deny, as agents meet them."""

import pytest

from tests.support.hub import REPO
from tests.support.loopback import eventually
from tests.support.mcp_server import McpServer, tool
from tests.support.one_url import MODERN, OneUrlClient
from tests.support.rules import annotated_tools, rule

NOT_MAIN = [rule("deny", "push", when='args.branch == "main"')]
READ_ONLY = [rule("deny", when="!tool.read_only")]


@pytest.fixture
def server(closing):
    return closing(McpServer())


@pytest.fixture
def installation(hub, server):
    server.tools = annotated_tools()
    return hub.set_up(server)


def call_text(name, arguments):
    return b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"%s",%s}}' % (name.encode(), arguments)


def one_url_tools(agent):
    return [each["name"] for each in OneUrlClient(agent).rpc("tools/list").message["result"]["tools"]]


def change_tool(hub, server, installation, changed):
    """Returns the hash of the new version, once the Hub has found it."""
    path, name = installation["path"], changed["name"]
    server.tools = [changed if each["name"] == name else each for each in server.tools]
    hub.post(path + "check/")
    return eventually(lambda: [each["sha256"] for each in hub.all(path + "tools/") if each["state"] == "changed"])[0]


def test_the_first_rule_that_matches_decides_and_the_agent_is_told_which(hub, installation, agent, server):
    hub.patch(installation["path"], {"rules": [rule("allow", "echo"), *NOT_MAIN, rule("deny", "echo", "delete_*")]})

    pushes = [agent.rpc("tools/call", {"name": "push", "arguments": {"branch": each}}) for each in ["main", "fix"]]

    assert [each.error for each in [agent.call(), agent.call("comment"), *pushes]] == [None, None, "tool_denied", None]
    assert "Rule 2 of Linear" in pushes[0].said and "Rule 3 of Linear" in agent.call("delete_issue").said
    assert len(server.calls) == 3


def test_a_list_leaves_out_only_the_tools_that_are_denied_whatever_their_arguments(hub, installation, agent):
    hub.patch(installation["path"], {"rules": [*NOT_MAIN, rule("ask", "comment"), rule("deny", "delete_*")]})

    assert agent.tools() == ["echo", "comment", "push"]
    assert one_url_tools(agent) == ["linear__comment", "linear__echo", "linear__push"]
    assert "delete_issue" not in agent.call("delete_isue").said


def test_sessions_that_share_a_route_each_get_their_own_ruling_and_list(hub, installation):
    hub.patch(installation["path"], {"rules": [rule("deny", "push", when=f'member != "ana" || repo != "{REPO}"')]})
    ana, bo = hub.person("ana"), hub.person("bo")
    narrow, wide, others = ana.start_session(repo=REPO, read_only=True), ana.start_session(), bo.start_session()

    for agent, may_push in [(narrow, False), (wide, True), (others, False), (ana.start_session(), True)]:
        assert (agent.call("push").error is None) == ("push" in agent.tools()) == may_push
        assert ("linear__push" in one_url_tools(agent)) == may_push


def test_changed_rules_reach_every_node(hub, installation, agent, second_node):
    elsewhere = agent.through(second_node)
    assert elsewhere.call("push").error is None

    hub.patch(installation["path"], {"rules": READ_ONLY})

    eventually(lambda: elsewhere.call("push").error == "tool_denied")
    assert elsewhere.call().error is None


@pytest.mark.parametrize("padding", [0, 20_000], ids=["small", "large"])
def test_no_way_of_writing_a_call_gets_it_past_a_condition(hub, installation, server, padding):
    hub.patch(installation["path"], {"rules": NOT_MAIN})
    agent = hub.start_session(repo=REPO, search=True)
    client, pad = OneUrlClient(agent), b'"pad":"%s"' % (b"x" * padding)
    tricks = [
        b'"arguments":{"branch":"main","branch":"fix",%s}',
        b'"arguments":{"branch":"fix","branch":"main",%s}',
        b'"arguments":{"branch":"fix","Branch":"main",%s}',
        b'"arguments":{"BRANCH":"main",%s}',
        b'"arguments":{"br\\u0061nch":"m\\u0061in",%s}',
        b'"argum\\u0065nts":{"branch":"main",%s}',
        b'"arguments":{"branch":["main"],%s}',
        b'"arguments":{"branch":"fix"},"arguments":{"branch":"main",%s}',
        b'"arguments":{"branch":"fix"},"Arguments":{"branch":"main",%s}',
        b'"arguments":[{"branch":"main",%s}]',
        b'"arguments":"{\\"branch\\":\\"main\\"}",%s',
    ]

    def replies(arguments):
        through_call_tool = call_text("call_tool", b'"arguments":{"name":"linear__push",%s}' % arguments)
        yield agent.post(call_text("push", arguments))
        yield agent.post(b"[%s]" % call_text("push", arguments), headers={"MCP-Protocol-Version": "2025-03-26"})
        yield client.post(call_text("linear__push", arguments))
        yield client.post(through_call_tool)

    for trick in tricks:
        assert {each.error for each in replies(trick % pad)} <= {"tool_denied", "bad_request"}, trick
    assert not server.calls
    assert [each.error for each in replies(b'"arguments":{"branch":"fix",%s}' % pad)] == [None] * 4


def test_one_denied_call_stops_its_whole_batch(hub, installation, agent, server):
    hub.patch(installation["path"], {"rules": NOT_MAIN})
    calls = [{"name": "push", "arguments": {"branch": each}} for each in ["fix", "main"]]
    batch = [{"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": each} for n, each in enumerate(calls)]

    reply = agent.post([{"jsonrpc": "2.0", "id": 9, "method": "ping"}, *batch], headers={"MCP-Protocol-Version": None})

    assert reply.error == "tool_denied" and not server.calls


def test_arguments_are_opened_only_for_a_condition_that_reads_them(hub, installation, agent, server):
    hub.patch(installation["path"], {"rules": [*NOT_MAIN, rule("deny", when='member == "bo"')]})
    arguments = b'"arguments":{"branch":"fix","text":"%s"}' % (b"x" * 2 * 1024 * 1024)

    assert agent.post(call_text("comment", arguments)).error is None
    assert agent.post(call_text("push", arguments)).error == "tool_denied"
    assert len(server.calls) == 1


def test_a_header_may_not_say_otherwise_than_the_argument_that_was_judged(hub, server):
    properties = {"branch": {"type": "string", "x-mcp-header": "Branch"}}
    server.tools = [tool("push", inputSchema={"type": "object", "properties": properties})]
    hub.set_up(server, rules=NOT_MAIN)
    agent, params = hub.start_session(), {"name": "push", "arguments": {"branch": "fix"}}

    replies = [
        agent.rpc("tools/call", params, headers={"MCP-Protocol-Version": MODERN, "Mcp-Param-Branch": each})
        for each in ["main", "fix"]
    ]

    assert [each.error for each in replies] == ["bad_request", None] and len(server.calls) == 1


@pytest.mark.both_databases
@pytest.mark.parametrize("on_drift", ["block", "log"])
def test_a_tool_that_begins_to_say_it_only_reads_counts_so_once_approved(hub, installation, agent, server, on_drift):
    hub.patch("tiers/third-party/", {"on_drift": on_drift})
    hub.patch(installation["path"], {"rules": READ_ONLY})
    read_only = hub.start_session(repo=REPO, read_only=True)

    sha256 = change_tool(hub, server, installation, tool("push", annotations={"readOnlyHint": True}))

    for each in (agent, read_only):
        assert each.tools() == ["echo"] and each.call("push").error in ("tool_denied", "tool_drift")
    hub.post(installation["path"] + "tools/approve/", {"tools": {"push": sha256}})
    assert [each.call("push").error for each in (agent, read_only)] == [None, None]


@pytest.mark.parametrize("on_drift", ["block", "log"])
def test_a_tool_that_stops_saying_it_only_reads_no_longer_counts_as_that(hub, installation, agent, server, on_drift):
    hub.patch("tiers/third-party/", {"on_drift": on_drift})
    hub.patch(installation["path"], {"rules": READ_ONLY})

    sha256 = change_tool(hub, server, installation, tool("echo"))

    assert agent.call().error in ("tool_denied", "tool_drift")
    hub.post(installation["path"] + "tools/approve/", {"tools": {"echo": sha256}})
    assert agent.call().error == "tool_denied" and not server.calls


def test_what_a_condition_sees_of_a_tool_follows_mcps_defaults(hub, server):
    hints = {
        "reads": {"readOnlyHint": True},
        "adds": {"destructiveHint": False},
        "silent": {},
        "says_both": {"readOnlyHint": True, "destructiveHint": True},
    }
    server.tools = [tool(name, annotations=each) for name, each in hints.items()]
    installation = hub.set_up(server, rules=[rule("deny", when="tool.destructive")])
    agent = hub.start_session()

    assert agent.tools() == ["reads", "adds"]
    hub.patch(installation["path"], {"rules": READ_ONLY})
    assert agent.tools() == ["reads"]
