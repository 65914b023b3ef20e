"""What Claude Code would drop of a plugin that it is given as a folder. `make harnesses` tries the real one."""

import json

import pytest

from formats.client_configs import client_configs
from tests.support.hub import REPO, SECRET
from tests.support.marketplace import PLUGIN_JSON, local, markdown, plugin, remote

# Runs each hook of the plugin as Claude Code does.
RUN_HOOKS = """
import subprocess
[file] = home.glob(".cache/hubctl/runs/*/plugins/demo/hooks/hooks.json")
hooks = json.loads(file.read_text())["hooks"]["Stop"][0]["hooks"]
commands = [[h["command"], *h["args"]] if "args" in h else ["/bin/sh", "-c", h["command"]] for h in hooks]
seen["found"] = [subprocess.check_output(each, text=True) for each in commands]
"""
ODD_KEY = 'k3y "with" $(signs) 81f2c6a0'


def test_a_plugin_that_is_off_by_default_or_lacks_a_dependency_is_loaded(terminal, stand_in):
    manifest = {"name": "demo", "defaultEnabled": False, "dependencies": ["gone", "base@acme"], "hooks": "more.json"}
    stand_in.add_plugin("demo", {PLUGIN_JSON: manifest, "more.json": "{}".encode("utf-8-sig")})
    stand_in.add_plugin("base")

    given = terminal.launch("run", "claude", "--repo", REPO)

    copied = json.loads(given.file(f"demo/{PLUGIN_JSON}"))
    assert copied == {"name": "demo", "dependencies": ["base"], "hooks": "./more.json"}
    assert given.file("more.json") == "{}"


def test_a_qualifier_that_claude_reserves_gets_a_prefix(terminal, stand_in):
    stand_in.launch["gateway_servers"] = [
        {"name": name, "url": f"{stand_in.origin}/{name}"} for name in ("workspace", "a")
    ]

    given = terminal.launch("run", "claude", "--repo", REPO, "--", "-p")

    assert list(json.loads(given.file("/mcp.json"))["mcpServers"]) == ["hub_workspace", "a"]
    assert "--allowedTools=mcp__hub_workspace,mcp__a" in given.arguments
    names = {config.slug: list(config.servers) for config in client_configs({"workspace": stand_in.origin})}
    assert (names["claude"], names["cursor"]) == (["hub_workspace"], ["workspace"])


@pytest.mark.slow
def test_hooks_and_skills_get_the_options_but_not_a_remote_servers_credential(hubctl, team, server):
    options = {
        "team": {},
        "tone": {"default": "it's dry"},
        "key": {"sensitive": True},
        "token": {},
        "id": {"required": True},
    }
    names = " ".join(f'"$CLAUDE_PLUGIN_OPTION_{key.upper()}"' for key in options)
    hooks = [
        {"type": "command", "command": f"printf '%s|' {names}"},
        {"type": "command", "command": "/bin/echo", "args": ["$HOME ${user_config.key}!", "", "${user_config.token}"]},
    ]
    files = {
        "hooks/hooks.json": {"hooks": {"Stop": [{"hooks": hooks}]}},
        "skills/a/SKILL.md": markdown("Ask ${user_config.team}.", description="A."),
    }
    far = remote(server.url, headers={"Authorization": "Bearer ${user_config.token}"})
    demo = plugin("demo", servers={"far": far}, userConfig=options, files=files)
    team.has({"demo": demo}, {"DEMO_KEY": ODD_KEY, "DEMO_TOKEN": SECRET})
    team.secret("web", "DEMO_TEAM", kind="setting")

    given = hubctl.launch("run", "claude", "--repo", REPO, does=RUN_HOOKS, DEMO_TOKEN="from-the-shell")

    assert given.found == [f"web|it's dry|{ODD_KEY}|||", f"$HOME {ODD_KEY}!  ${{user_config.token}}\n"]
    assert not given.shows(ODD_KEY[-8:]) and not given.shows(SECRET) and SECRET not in str(given.environment)
    assert json.loads(given.file(PLUGIN_JSON))["userConfig"]["team"]["default"] == "web"
    assert given.warnings == [
        "warning: The option id of demo has no value: a maintainer can set and mount DEMO_ID.",
        "warning: The option token of demo is kept from its hooks and skills: a remote server names DEMO_TOKEN.",
    ]
    assert "Ask web." in hubctl.launch("run", "codex", "--repo", REPO).file("/1/skills/a/SKILL.md")


@pytest.mark.slow
def test_each_harness_gets_the_timeouts_and_a_shorter_deadline_and_a_missing_dependency_are_told(hubctl, team, server):
    servers = {"far": remote(server.url, timeout=7_200_000), "near": local() | {"timeout": 5000}}
    team.has({"demo": plugin("demo", servers=servers, dependencies=["base"])})

    claude, codex, opencode = (hubctl.launch("run", each, "--repo", REPO) for each in ("claude", "codex", "opencode"))

    assert [each["timeout"] for each in claude.claude_servers("demo").values()] == [7_200_000, 5000]
    assert [each["tool_timeout_sec"] for each in codex.codex_settings["mcp_servers"].values()] == [7200, 5]
    assert [each["timeout"] for each in opencode.opencode_servers.values()] == [7_200_000, 30_000]
    assert claude.claude_servers("demo")["far"]["headers"]["Prefer"] == "wait=5760"
    assert next(iter(codex.codex_settings["mcp_servers"].values()))["http_headers"] == {"Prefer": "wait=5760"}
    deadline, dependency = claude.warnings
    assert "demo-far: Its plugin gives a call 7,200 s, but the Gateway ends one after" in deadline
    assert "The plugin demo depends on the plugin base" in dependency
