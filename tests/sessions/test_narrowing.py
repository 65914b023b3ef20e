"""Sessions with only some tools, or only those that read."""

import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from formats.refusal import Refusal
from policy.call_rules.narrowing import Narrowing
from policy.release_rules.patterns import MAX_SESSION_PATTERNS, clean_session_patterns
from tests.support.hub import REPO
from tests.support.one_url import OneUrlClient
from tests.support.rules import annotated_tools


@pytest.fixture
def linear(hub, server):
    server.tools = annotated_tools()
    return hub.set_up(server)


@pytest.mark.parametrize(
    ("patterns", "advice"),
    [
        (["get_issue"], "Write <qualifier>__get_issue, or *__get_issue for any server's."),
        (["*", "!delete_*"], "Write !<qualifier>__delete_*, or !*__delete_*"),
        (["*", "!delete*"], "has no qualifier"),
        (["=get issue"], "Write =<qualifier>__get issue"),
        (["linear"], "Write linear__*."),
        (["notion"], "notion__* for a whole server"),
        (["linear__"], "write linear__*."),
        (["linear.get_issue"], "Write linear__get_issue."),
        (["linear_get_*"], "Write linear__get_*."),
        (["*", "!linear/*"], "Write !linear__*."),
        (["mcp__hub__linear__get_*"], "Write linear__get_*."),
        (["mcp__linear__get_issue"], "Write linear__get_issue."),
        (["mcp__hub_linear__get_issue"], "Write linear__get_issue."),
        (["*", "!mcp__linear"], "Write !linear__*."),
        (["mcp__hub__*"], "Write *."),
        (["linear__a,linear__b"], "several patterns"),
        (["linear__(a|b)"], "only * is special"),
        (["!linear__delete_*"], "Add * for everything else."),
        (["linear__a\nb"], "one line"),
        ([f"linear__{n}" for n in range(MAX_SESSION_PATTERNS + 1)], "at most 200"),
    ],
    ids=lambda value: "" if isinstance(value, str) else ascii(value[-1]),
)
def test_a_slip_is_refused_with_what_to_write(patterns, advice):
    with pytest.raises(Refusal) as refused:
        clean_session_patterns(patterns, ["linear"])

    assert advice in str(refused.value) and refused.value.field == "only"


def test_sound_patterns_pass_whether_or_not_they_match():
    sound = ["*", "lin*", "linear_*", "*__get_*", "!*delete*", "notion__*", "notion*", "=linear__Get it", "mcp__echo"]

    assert clean_session_patterns(sound, ["linear", "mcp"]) == sound


@pytest.mark.parametrize(
    ("only", "is_reached", "is_whole"),
    [
        (["linear__*"], True, True),
        (["*", "!linear__delete_*"], True, True),
        (["*", "!*_"], True, True),
        (["linear__get_*"], True, False),
        (["*__echo"], True, False),
        (["linear-2__*"], False, False),
        (["*", "!Linear__*"], False, False),
        ([], False, False),
    ],
)
def test_which_servers_a_list_reaches_and_has_whole(only, is_reached, is_whole):
    narrowing = Narrowing.of(only, False)

    assert (narrowing.reaches("linear"), narrowing.has_whole_server("linear")) == (is_reached, is_whole)


def test_narrowing_holds_at_both_urls_through_restart_and_waking(hub, server, linear):
    agent = hub.start_session(repo=REPO, only=["linear__*", "!*__delete_*"])
    reader = hub.start_session(repo=REPO, read_only=True)

    for verb in ["wake", "restart", "sleep"]:
        shown = [hub.post(f"{each.path}{verb}/") for each in (agent, reader)]
        assert [(each["only"], each["read_only"]) for each in shown] == [
            (["linear__*", "!*__delete_*"], False),
            (None, True),
        ]
        assert (agent.tools(), reader.tools()) == (["echo", "comment", "push"], ["echo"])
        for session, denied in [
            (agent, agent.call("delete_issue")),
            (reader, OneUrlClient(reader).call("linear__push")),
        ]:
            assert denied.error == "tool_denied" and f"/sessions/{session.id}/" in denied.said
    assert reader.call().said == "echo ran" and len(server.calls) == 1
    assert hub.start_session().call("delete_issue").error is None
    assert any(each["text"].endswith("(only linear__* !*__delete_*)") for each in hub.all("changelog/"))


def test_part_of_a_server_comes_without_its_resources(hub, linear):
    agent = hub.start_session(repo=REPO, only=["linear__echo"])

    denied = agent.rpc("resources/list")

    assert denied.error == "tool_denied" and f"/sessions/{agent.id}/" in denied.said


def test_an_empty_list_is_no_tool_and_a_pattern_that_matches_nothing_is_warned_of(hub, linear):
    none, typo = (hub.start_session(repo=REPO, only=only) for only in ([], ["linear__ecoh", "linear__push"]))
    no_reader = hub.start_session(repo=REPO, only=["linear__push"], read_only=True)

    assert (none.tools(), none.call().error, hub.get(none.path)["servers"]) == ([], "tool_denied", [])
    assert "leaves it no tool." in hub.get(none.path)["warnings"][0]
    [warning] = hub.get(typo.path)["warnings"]
    assert "linear__ecoh matches no tool. The nearest is linear__echo." in warning
    assert "as read-only" in hub.get(no_reader.path)["warnings"][0]
    assert not hub.get(none.path)["restart_needed"]


def test_a_refused_narrowing_starts_no_session(hub):
    for fields in [{"only": ["echo"]}, {"only": [""]}, {"only": "linear__*"}, {"lifetime_seconds": 0}]:
        hub.refused("POST", "sessions/", {"repo": REPO} | fields)

    assert hub.all("sessions/") == []


def test_the_official_client_neither_finds_nor_calls_by_search_what_is_left_out(hub, server, linear):
    agent = hub.start_session(repo=REPO, search=True, read_only=True)

    async def search_and_call():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {agent.token}"}, trust_env=False) as http,
            Client(streamable_http_client(agent.session["gateway_url"], http_client=http)) as client,
        ):
            found = await client.call_tool("search_tools", {"query": "echo push"})
            return found.structured_content["tools"], await client.call_tool("call_tool", {"name": "linear__push"})

    found, denied = asyncio.run(search_and_call())

    assert [tool["name"] for tool in found] == ["linear__echo"]
    assert denied.is_error and "This Session is read-only" in denied.content[0].text and not server.calls
