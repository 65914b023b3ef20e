"""A run's Session: where it starts, what the agent can read, and what is left afterwards."""

import os
import re

import pytest

from tests.support.agent import Agent
from tests.support.hub import REPO, SECRET
from tests.support.marketplace import local, plugin, remote, write_files

CALLS_THE_GATEWAY = """
import urllib.request
call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}}
headers = {"Authorization": "Bearer " + os.environ["HUB_SESSION_TOKEN"], "Content-Type": "application/json"}
request = urllib.request.Request(os.environ["HUB_URL"] + "/gateway/linear", json.dumps(call).encode(), headers)
seen["found"] = json.load(urllib.request.urlopen(request))["result"]["content"][0]["text"]
"""


def test_a_remote_servers_secret_is_used_and_never_reaches_the_agent(hubctl, hub, team, server):
    servers = {"linear": remote(server.url, token="LINEAR_KEY"), "notes": local(K="${NOTES_KEY}")}
    team.has({"linear": plugin(servers=servers)}, secrets={"LINEAR_KEY": SECRET, "NOTES_KEY": "n0tes-key"})
    hubs_own = dict.fromkeys(["HUB_METRICS_TOKEN", "HUB_RUNNER_TOKEN", "HUB_NPM_REGISTRY", "HUB_PYPI_INDEX"], "m")
    shell = {"LINEAR_KEY": "from-the-shell", "ALIAS": hub.token, "EDITOR": "vi"} | hubs_own

    for harness in ("claude", "codex", "opencode"):
        given = hubctl.launch("run", harness, does=CALLS_THE_GATEWAY, **shell)

        assert (given.found, given.warnings) == ("echo ran", [])
        assert server.calls[-1].headers["Authorization"] == f"Bearer {SECRET}"
        assert (given.environment["NOTES_KEY"], given.environment["EDITOR"]) == ("n0tes-key", "vi")
        assert not given.environment.keys() & {"HUB_TOKEN", "ALIAS", "LINEAR_KEY", *hubs_own}
        secrets = [SECRET, "n0tes-key", given.environment["HUB_SESSION_TOKEN"], hub.token]
        assert not any(map(given.shows, secrets)) and not any(map(hubctl.has_written, secrets))
        assert SECRET not in str(given.environment)
        assert [*hubctl.folder.iterdir(), *hubctl.home.glob(".cache/hubctl/runs/*")] == []


@pytest.mark.parametrize(
    ("url", "repo"),
    [
        ("git@git.example:acme/web.git", REPO),
        ("https://ana:password@git.example/Acme/Web.git/", REPO),
        ("ssh://git@git.example:2222/acme/web", REPO),
        ("https://git.example/acme/unknown", None),
        ("/srv/git/web", None),
    ],
)
def test_the_repo_is_the_one_that_a_remote_names_or_else_the_workspace_serves(hubctl, hub, url, repo):
    hubctl.git("init")
    hubctl.git("remote", "add", "origin", "git@git.example:ana/fork.git")
    hubctl.git("remote", "add", "upstream", url)

    hubctl.launch("run", "claude", HUB_TOKEN=hub.person("ana", scope="sessions").token)

    assert [(each["repo"], each["workspace"]) for each in hub.all("sessions/")] == [(repo, "acme")]


def test_someone_in_two_workspaces_is_asked_which(hubctl, hub):
    hub.person("ana", "other")
    hubctl.install_harnesses()

    said = hubctl.refused("run", "claude", HUB_TOKEN=hub.person("ana").token)

    assert said == "error: Choose a Workspace with --workspace: acme, other.\n"


def test_a_kept_session_is_resumed_with_its_token_and_then_ends(hubctl, hub):
    first = hubctl.launch("run", "claude", "--name", "nightly", "--keep")
    [session] = hub.all("sessions/")
    token = first.environment["HUB_SESSION_TOKEN"]
    assert session["state"] == "asleep"

    second = hubctl.launch(*re.search("hubctl (run .*)", first.warnings[-1])[1].split())

    assert second.environment["HUB_SESSION_TOKEN"] == token and not hubctl.has_written(token)
    assert Agent(hub.url, session | {"token": token}).call().status == 401


def test_what_cannot_be_installed_or_waits_for_a_person_is_one_warning_each(hubctl, hub, team, server):
    hub.stock(server.url)
    hub.install(scope="workspace", workspace="acme")
    team.has({"broken": plugin(files={".mcp.json": "{"}), "sound": plugin(skills=["greet"])})

    given = hubctl.launch("run", "claude")

    assert sorted("broken" in line for line in given.warnings) == [False, True], given.warnings
    assert given.file("/plugins/sound/skills/greet/SKILL.md")


def test_a_bundle_comes_from_the_hub_once_and_again_if_the_cached_one_is_changed(hubctl, team):
    team.has({"p": plugin(files={"a.txt": "approved"})})
    team.host.close()

    hubctl.launch("run", "claude")
    [cached] = hubctl.home.glob(".cache/hubctl/plugins/*.zip")
    written = cached.stat().st_ino
    hubctl.launch("run", "claude")
    assert cached.stat().st_ino == written

    cached.write_bytes(cached.read_bytes().replace(b"approved", b"tampered"))
    assert hubctl.launch("run", "claude").file("a.txt") == "approved" and b"approved" in cached.read_bytes()


def test_what_a_killed_run_left_and_bundles_long_unused_are_cleared_away(hubctl):
    cache = write_files(hubctl.home / ".cache/hubctl", {"runs/hubctl-0123456789ab/f": "", "plugins/old.zip": ""})
    for left in cache.glob("*/*"):
        os.utime(left, (0, 0))

    hubctl.launch("run", "claude")

    assert list(cache.glob("*/*")) == []
