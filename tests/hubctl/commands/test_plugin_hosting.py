"""Hosting a plugin's server and approving builds, with the real runner."""

import pytest

from tests.support.hosted.sandbox import needs_sandbox
from tests.support.hosted.unbuilt import add_unbuilt
from tests.support.hub import REPO
from tests.support.loopback import eventually
from tests.support.marketplace import local, plugin
from tests.support.visitor import Visitor
from workspaces.models import Workspace

OLD, NEW = "old_7c1e9b52d40a86f3", "new_e83f0a6c15d9b247"
KIT = {"kit": plugin("kit", servers={"my db": local("npx", "-y", "probe@1.0.0", API_KEY="${DB_TOKEN}")})}


def given_to_each_harness(hubctl):
    runs = (hubctl.launch("run", each, "--repo", REPO, DB_TOKEN="mine") for each in ("claude", "codex", "opencode"))
    claude, codex, opencode = runs = list(runs)
    servers = [claude.claude_servers("kit"), codex.codex_settings["mcp_servers"], opencode.opencode_servers]
    assert not any(each.startswith("--mcp-config") for each in claude.arguments)
    return servers, {each.environment.get("DB_TOKEN") for each in runs}


@needs_sandbox
@pytest.mark.slow
def test_every_harness_keeps_its_tool_names_and_loses_the_secret(hubctl, hub, team):
    team.has(KIT, {"DB_TOKEN": OLD})
    before, held = given_to_each_harness(hubctl)
    assert held == {OLD}

    result = hubctl("plugin", "host", "kit", "--approve", "--yes", stdin=f"{NEW}\n")

    assert "The Hub hosts it, as kit-my-db" in result.stdout and "Agents have had the value" in result.stderr
    after, held = given_to_each_harness(hubctl)
    assert list(map(list, after)) == list(map(list, before)) and held == {None}
    assert {each["url"] for servers in after for each in servers.values()} == {f"{hub.url}/gateway/kit-my-db"}
    asked = {"name": "run", "arguments": {"code": "return process.env.API_KEY.slice(0, 4)"}}
    reply = hub.start_session().rpc("tools/call", asked | {"name": "kit-my-db__run"}, qualifier="")
    assert "new_" in reply.said

    assert "mounts DB_TOKEN again" in hubctl("plugin", "unhost", "kit", "my db", "--yes").stderr
    assert team.launch()["environment"] == {"DB_TOKEN": OLD}


@needs_sandbox
@pytest.mark.slow
def test_the_pages_lead_a_maintainer_and_an_operator_from_local_to_hosted(hub, team):
    team.has(KIT, {"DB_TOKEN": OLD})
    lead, overview = hub.person("lead", maintainer=True), f"/workspaces/{Workspace.objects.get().pk}/plugins/kit/"
    page = Visitor(lead).open(overview)
    assert "Agents can read DB_TOKEN" in page.words

    page.follow("Host it").press("Host it", hosts="api.example.com")
    draft = page.response.url.removeprefix(hub.url)
    eventually(lambda: "it takes the place of my db" in page.open(draft).words)
    page.press("nstall", **{"values.api_key": NEW})
    assert "It waits for an operator" in page.words and team.launch()["plugins"][0]["local_servers"]

    Visitor(hub).open("/requests/").follow("Approve").press("Approve this build", release=["api_key"])

    eventually(lambda: "The Hub hosts it" in page.open(overview).words)
    assert team.launch()["environment"] == {}
    page.follow("Its hosting").follow("Stop hosting it").press("Stop hosting it")
    assert "Agents can read DB_TOKEN" in page.words


def test_an_operator_approves_only_a_digest_that_they_name_and_withdraws_it(hubctl, hub):
    digest = add_unbuilt(hub.user).definition.program.digest

    assert f"--digest {digest}" in hubctl.refused("server", "approve", "hub:orders")
    assert "--release token" in hubctl("server", "approve", "hub:orders", "--digest", digest, "--release", "dsn").stderr
    assert digest[:12] in hubctl.refused("server", "withdraw", "hub:orders", "--digest", "x", "--yes")
    hubctl("server", "withdraw", "hub:orders", "--yes")

    assert hub.all("endpoints/") == []
