"""A Session keeps the definitions that it started with. Access and credentials are live."""

import pytest

from tests.support.hub import REPO, SECRET
from tests.support.mcp_server import McpServer
from tests.support.packages import API_KEY, SERVER_ID, header_secrets

pytestmark = pytest.mark.both_databases


@pytest.fixture
def installation(hub, server):
    return hub.set_up(server)


def test_a_session_keeps_its_revision_until_a_restart(hub, installation, server):
    agent = hub.start_session()
    gateway_url = f"{hub.url}/gateway/linear"
    (pin,) = agent.session["servers"]
    assert pin == pin | {"qualifier": "linear", "url": gateway_url, "server": SERVER_ID, "pin": "1.0.0"}
    assert (agent.session["warnings"], agent.session["restart_needed"]) == ([], False)

    hub.add(server.url + "/v2", "2.0.0", auth=header_secrets(API_KEY | {"template": "Token {value}"}))
    agent.call()
    before = hub.get(agent.path)
    after = hub.post(agent.path + "restart/")
    agent.call()

    assert (before["servers"][0]["pin"], before["restart_needed"]) == ("1.0.0", True)
    assert before["restart_changes"] == ["linear moves from 1.0.0 to 2.0.0."]
    assert (after["servers"][0]["pin"], after["restart_needed"]) == ("2.0.0", False)
    assert [(call.path, call.headers["Authorization"]) for call in server.calls] == [
        ("/mcp", f"Bearer {SECRET}"),
        ("/mcp/v2", f"Token {SECRET}"),
    ]


def test_a_value_entered_after_a_move_never_reaches_the_old_origin(hub, installation, server, closing):
    agent, moved = hub.start_session(), closing(McpServer())
    agent.call()
    hub.approve(moved.origin)

    hub.add(moved.url, "2.0.0")
    while_cleared = agent.call()
    hub.patch(installation["path"], {"values": {"apiKey": "for-the-new-origin"}})

    assert while_cleared.error == agent.call().error == "restart_needed"
    assert "restart the Session" in while_cleared.said and "restart the Session" in hub.get(agent.path)["warnings"][0]
    hub.post(agent.path + "restart/")
    assert agent.call().said == "echo ran"
    assert not server.saw("for-the-new-origin") and not moved.saw(SECRET)


def test_a_value_that_no_upgrade_cleared_is_asked_for_not_a_restart(hub, installation, server):
    agent = hub.start_session()
    hub.add(server.url, "2.0.0")

    hub.patch(installation["path"], {"values": {"apiKey": None}})

    assert agent.call().error == "needs_value"


def test_a_newly_needed_secret_leaves_running_sessions_alone(hub, installation, server):
    agent = hub.start_session()

    hub.add(server.url, "2.0.0", auth=header_secrets(API_KEY, {"key": "team", "title": "Team", "header": "X-Team"}))

    assert agent.call().said == "echo ran"
    assert hub.start_session().call().error == "needs_value"


def test_a_broken_installation_only_warns_and_works_once_mended_without_a_restart(hub, server):
    hub.stock(server.url)
    installation = hub.install()
    agent = hub.start_session()
    assert agent.session["state"] == "running" and not agent.session["restart_needed"]
    assert len(agent.session["warnings"]) == 2
    assert all(each.startswith("linear: ") and hub.url in each for each in agent.session["warnings"])

    errors = [agent.call().error]
    hub.approve(server.origin)
    errors.append(agent.call().error)
    hub.patch(installation["path"], {"values": {"apiKey": SECRET}})

    assert errors == ["not_approved", "needs_value"]
    assert agent.call().said == "echo ran"
    assert hub.get(agent.path)["warnings"] == []


def test_new_and_renamed_qualifiers_and_a_takeover_wait_for_a_restart(hub, server):
    inherited = hub.set_up(server, scope="workspace", workspace="acme")
    renamed = hub.install(name="Old", values={"apiKey": SECRET})
    agent = hub.start_session()

    hub.install(name="Own", qualifier="linear", values={"apiKey": "the-repos-own"})
    hub.patch(renamed["path"], {"qualifier": "new"})

    assert hub.get(agent.path)["restart_changes"] == [
        f"linear changes from the Installation {inherited['name']} to Own.",
        "new is added, at 1.0.0.",
        "old goes away.",
    ]
    assert [agent.call(qualifier=each).error for each in ["linear", "old", "new"]] == [None, None, "not_installed"]
    assert not any("the-repos-own" in call.headers["Authorization"] for call in server.calls)
    hub.post(agent.path + "restart/")
    assert [agent.call(qualifier=each).error for each in ["old", "new", "linear"]] == ["not_installed", None, None]
    assert server.calls[-1].headers["Authorization"] == "Bearer the-repos-own"


def test_an_mcp_session_id_goes_stale_only_when_a_restart_changes_its_revision(hub, installation, server):
    server.session_id = "upstream-1"
    agent = hub.start_session()
    signed = {"Mcp-Session-Id": agent.rpc("initialize").headers["Mcp-Session-Id"]}
    hub.post(agent.path + "restart/")
    hub.add(server.url, "2.0.0")
    assert agent.call(headers=signed).said == "echo ran"

    hub.post(agent.path + "restart/")

    assert agent.call(headers=signed).status == 404 and len(server.calls) == 1
    again = {"Mcp-Session-Id": agent.rpc("initialize").headers["Mcp-Session-Id"]}
    assert agent.call(headers=again).said == "echo ran"


def test_a_session_needs_a_place(hub):
    hub.post("workspaces/", {"name": "other"})

    assert "Give a repo" in hub.refused("POST", "sessions/", {})
    assert "not in other" in hub.refused("POST", "sessions/", {"repo": REPO, "workspace": "other"})
    assert "acme/nope" in hub.refused("POST", "sessions/", {"repo": "acme/nope"}, 404)
