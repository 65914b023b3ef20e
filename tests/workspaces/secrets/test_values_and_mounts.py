"""Workspace secrets, and the `local` tier that puts some of them in an agent's environment."""

import threading

import pytest

from core.vault import Unopenable
from plugins.versions import read_requests
from sessions.launches import launch
from sessions.lifecycle import start_session
from tests.support.hub import SECRET
from tests.support.marketplace import plugin
from tests.support.team import TOKEN_NAME, WORKSPACE
from workspaces.models import Secret, Workspace
from workspaces.secrets.sealing import open_secret

pytestmark = [pytest.mark.slow, pytest.mark.both_databases]


def test_an_agent_gets_what_is_mounted_and_released_by_the_local_tier(hub, team):
    for name in ("MOUNTED", "UNRELEASED"):
        team.secret(f"line one\n{name}", name, mount=True)
    team.secret("unmounted", "UNMOUNTED")
    hub.patch(WORKSPACE, {"secret_mounts": [*hub.get(WORKSPACE)["secret_mounts"], "UNSET"]})
    hub.patch("tiers/local/", {"release": ["secret:acme/M*", "secret:acme/UNMOUNTED"]})

    given = team.launch()

    assert given["environment"] == {"MOUNTED": "line one\nMOUNTED"}
    assert given["warnings"] == [
        "The mounted secret UNRELEASED was left out: the local tier has no release rule for secret:acme/UNRELEASED.",
        "The mounted secret UNSET was left out: it has no value.",
    ]
    assert hub.log()[-2:] == ["mounted MOUNTED", "set the secret MOUNTED"]


def test_a_value_that_a_remote_server_has_named_stays_from_agents_until_it_is_replaced(hub, team, server):
    team.publish_linear(server)
    hub.approve(server.origin, release=["*"])
    team.secret(SECRET, mount=True)
    team.save()
    old = hub.start_session()
    team.publish(linear=plugin(servers={"linear": {"url": server.url}}))
    team.upgrade(team.find_upgrade())

    team.secret(SECRET)
    assert team.launch()["environment"] == {}
    assert old.call().said == "echo ran"

    team.secret("now for a local server")
    assert team.launch()["environment"] == {TOKEN_NAME: "now for a local server"}
    assert team.launch(old)["environment"] == {}
    assert old.call().error == "restart_needed"


def test_nothing_is_mounted_while_a_plugin_that_may_name_it_is_unread(hub, team, server, monkeypatch):
    team.publish_linear(server)
    team.secret(SECRET)
    answers, serve = threading.Event(), team.host.handle
    team.host.handle = lambda visit: answers.wait(60) and serve(visit)
    hub.patch(WORKSPACE, {"plugins": [team.entry()], "secret_mounts": [TOKEN_NAME]})
    monkeypatch.setattr(read_requests, "WAIT_SECONDS", 0)

    session, _ = start_session(Workspace.objects.get(name="acme"), actor=hub.user)
    given = launch(session, actor=hub.user)

    assert given.environment == {}
    assert "linear is still being read, and its remote servers may name it" in given.warnings[-1]
    answers.set()
    assert hub.start_session().session["plugins"][0]["name"] == "linear"


def test_only_maintainers_set_secrets_and_bad_ones_are_refused_without_being_repeated(hub, team):
    def refused(person=hub, status=400, **fields):
        return person.refused("POST", "secrets/", {"workspace": "acme", "name": "A", "value": "x"} | fields, status)

    assert "Only a maintainer" in refused(hub.person("dev"), 403)
    assert "no Workspace" in refused(hub.person("outsider", "beta", maintainer=True), 404)
    assert "letters, digits or _" in refused(name="MY-TOKEN")
    assert "reserved" in refused(name="HUB_SESSION_TOKEN")
    assert "secret_mounts[1]: HUB_TOKEN is reserved" in hub.refused(
        "PATCH", WORKSPACE, {"secret_mounts": ["A", "HUB_TOKEN"]}
    )
    assert refused(value=" \n") == "The value is empty."
    assert refused(value="x" * (32 * 1024 + 1)) == "The value must be text of at most 32 KiB, with no NUL."
    assert "value" not in team.secret("x" * 32 * 1024)
    assert hub.person("other", "beta").all("secrets/") == []


@pytest.mark.parametrize("move", [{"name": "OTHER"}, {"workspace_id": 0}])
def test_a_sealed_value_opens_for_its_own_name_and_workspace_only(team, move):
    team.secret(SECRET)
    row = Secret.objects.get()
    assert open_secret(row) == SECRET

    vars(row).update(move)

    with pytest.raises(Unopenable):
        open_secret(row)
