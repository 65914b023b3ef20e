"""`users` at the Gateway: live on every process, both ways, and never shared between members."""

import pytest

from core.tokens import digest
from gateway.cache.routes import load_route, load_session
from tests.gateway.one_url.libraries import Stream
from tests.gateway.one_url.tools.steps import call, names, search
from tests.gateway.test_live_access import hold_open
from tests.support.agent import events
from tests.support.hub import REPO, SECRET
from tests.support.loopback import eventually
from tests.support.mcp_server import result
from tests.support.one_url import OneUrlClient
from tests.support.rules import rule

GROUP = "groups/On call/"
WAYS_OUT = {
    "the list": lambda hub, path: hub.patch(path, {"users": {"members": ["bo"]}}),
    "the group's members": lambda hub, path: hub.patch(GROUP, {"members": []}),
    "the group itself": lambda hub, path: hub.delete(GROUP),
}


@pytest.fixture
def ada(hub):
    person = hub.person("ada")
    hub.person("bo")
    hub.post("groups/", {"name": "On call", "members": ["ada"]})
    return person


@pytest.fixture
def path(hub, server, ada):
    return hub.set_up(server, users={"members": ["bo"], "groups": ["on call"]})["path"]


@pytest.mark.both_databases
@pytest.mark.parametrize("way", WAYS_OUT)
def test_losing_a_place_stops_calls_and_streams_on_every_process_and_spares_others(
    hub, second_node, server, ada, path, way
):
    here, bystander = ada.start_session(), hub.person("bo").start_session()
    there = here.through(second_node)
    server.on["GET"] = hold_open
    streams = [here.listen(), there.listen()]
    assert here.call().error is there.call().error is None

    WAYS_OUT[way](hub, path)

    # The bystander's Route is alike, and is loaded first.
    assert bystander.call().error is bystander.through(second_node).call().error is None
    assert [events(stream.text)[-1]["error"]["data"]["hubError"] for stream in streams] == ["not_installed"] * 2
    assert here.call().error == there.call().error == "not_installed"
    assert len(server.calls) == 4


def test_it_binds_operators_and_says_whom_to_ask_and_needs_no_restart(hub, second_node, ada, path):
    agent = hub.start_session().through(second_node)
    assert ada.start_session().through(second_node).call().error is None

    for reply in (agent.call(), agent.rpc("tools/list"), call(agent, "linear__echo")):
        assert reply.error == "not_installed"
        assert "operator is not among them: ask a maintainer" in reply.said and "ada" not in reply.said

    hub.patch(GROUP, {"members": ["operator"]})
    eventually(lambda: agent.call().error is None)
    eventually(lambda: "linear__echo" in names(agent))


def test_the_one_url_shows_nothing_of_it_and_tells_of_each_change(hub, second_node, server, closing, ada, path):
    server.on["prompts/list"] = lambda visit, message: visit.answer(200, result(message, {"prompts": [{"name": "p"}]}))
    agent, searching = ada.start_session(), ada.start_session(repo=REPO, search=True)
    client, bystander = OneUrlClient(agent), hub.person("bo").start_session()
    stream = closing(Stream(client, second_node))

    def shown():
        prompts = client.rpc("prompts/list").message["result"]["prompts"]
        return [bool(each) for each in (names(agent), prompts, search(searching, "echo"))]

    def told():
        return {stream.next_change() for _ in range(3)}

    hub.patch(GROUP, {"members": []})
    assert told() == {"tools", "prompts", "resources"}
    assert "linear__echo" in names(bystander)
    assert shown() == [False] * 3
    assert "linear" not in agent.rpc("initialize", {"protocolVersion": "2025-11-25"}, qualifier="").text.lower()
    assert client.rpc("prompts/get", {"name": "linear__p"}).error == "not_installed"
    assert client.rpc("resources/read", {"uri": "hub://linear/notes://a"}).error == "not_installed"

    hub.patch(GROUP, {"members": ["ada"]})
    assert told() == {"tools", "prompts", "resources"}
    assert names(agent) == names(bystander) and shown()[2]


def test_a_call_that_is_open_at_the_one_url_is_cut(hub, second_node, server, ada, path):
    agent = ada.start_session().through(second_node)

    def withdraw_meanwhile(visit, _):
        hub.patch(GROUP, {"members": []})
        visit.wait_until_the_caller_leaves()

    server.on["tools/call"] = withdraw_meanwhile

    assert call(agent, "linear__echo").error == "not_installed"


def test_conditions_see_the_group_that_lets_someone_in_before_its_expiry_arrives(hub, path):
    cached = load_session(digest(hub.start_session().token), wake=False)
    hub.patch(path, {"rules": [rule("deny", when='"On call" in groups')]})
    hub.patch(GROUP, {"members": ["operator"]})

    tools = load_route(cached, "linear", {}).verdict.tools

    assert tools.ruling_without_arguments("echo").then == "deny"


def test_being_outside_a_nearer_installation_uncovers_no_farther_one(hub, server, ada, path):
    hub.wait_until(hub.install(scope="workspace", workspace="acme", values={"apiKey": SECRET}))

    assert hub.start_session().call().error == "not_installed"
    assert hub.start_session(workspace="acme").call().error is None


def test_conditions_see_a_groups_members_and_name_change(hub, ada, path):
    hub.patch(path, {"users": None, "rules": [rule("deny", when='!("On call" in groups)')]})
    agent = ada.start_session()
    assert agent.call().error is None
    assert (ada.get(path)["tool_count"], hub.get(path)["tool_count"]) == (2, 0)

    hub.patch(GROUP, {"name": "Off duty"})

    assert agent.call().error == "tool_denied"
