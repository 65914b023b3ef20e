"""What each harness is given. `make harnesses` shows that the real ones take it."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.cli.stand_in import API_TOKEN, SESSION_TOKEN
from tests.support.marketplace import markdown, write_files

HARNESSES = ["claude", "codex", "opencode"]
KEY = 'a "key" with $igns'
ITEMS = {
    "files": {
        "skills/greet/SKILL.md": markdown("Run ${CLAUDE_PLUGIN_ROOT}/hello.", description="Use: to greet"),
        "skills/shared/notes.md": "Shared.",
        "more/review/SKILL.md": "Review it.",
        "commands/greet.md": "\ufeff" + markdown("Greet $ARGUMENTS", model="sonnet").replace("\n", "\r\n"),
    },
    "skills": [
        {"name": "greet", "description": "Use: to greet", "path": "skills/greet"},
        {"name": "review", "path": "more/review"},
    ],
    "commands": [{"name": "greet", "description": "Greets.", "path": "commands/greet.md"}],
}


def local(name="notes", *args, **env):
    return {"name": name, "command": sys.executable, "args": list(args), "env": env}


@pytest.fixture
def run(terminal, stand_in):
    return lambda harness, *arguments, **options: terminal.launch(
        "run", harness, "--workspace", "acme", "--", *arguments, **options
    )


def test_claude_gets_each_plugin_as_a_folder_with_its_own_names_for_its_servers(run, stand_in):
    stand_in.launch["gateway_servers"] = [stand_in.remote("docs")]
    remotes = [stand_in.remote("my linear", transport="sse"), stand_in.remote("docs")]
    stand_in.add_plugin("linear", gateway_servers=remotes, local_servers=[local(K="${K:-none}")], **ITEMS)

    given = run("claude", "fix it")

    assert [each.partition("=")[0] for each in given.arguments] == ["--mcp-config", "--plugin-dir", "fix it"]
    servers = given.claude_servers("linear")
    assert servers["my linear"] == {
        "type": "sse",
        "url": f"{stand_in.origin}/gateway/my-linear",
        "headers": {"Authorization": "Bearer ${HUB_SESSION_TOKEN}"},
    }
    assert servers["notes"]["env"] == {"K": "${K:-none}", "HUB_SESSION_TOKEN": ""}
    assert servers["docs"]["url"] != json.loads(given.file("/mcp.json"))["mcpServers"]["docs"]["url"]
    assert given.file("greet/SKILL.md") == ITEMS["files"]["skills/greet/SKILL.md"]


def test_codex_gets_commands_as_skills_and_its_home_is_left_as_it_was(run, stand_in, terminal):
    write_files(terminal.home, {".codex/config.toml": "# Mine\n"})
    remotes = [stand_in.remote("my linear")]
    stand_in.add_plugin("linear", gateway_servers=remotes, **ITEMS)

    given = run("codex")

    assert given.codex_settings["mcp_servers"] == {
        "plugin_linear_my_linear": {"url": remotes[0]["url"], "bearer_token_env_var": "HUB_SESSION_TOKEN"}
    }
    assert given.warnings == []
    assert given.arguments[0] == "--no-daemon"
    assert "/plugins/linear/hello." in given.file("/1/skills/greet/SKILL.md")
    assert 'name: "review"' in given.file("/1/skills/review-2/SKILL.md")
    command = given.file("/1/skills/greet-2/SKILL.md")
    assert command.endswith("Greet $ARGUMENTS\n") and "sonnet" not in command
    assert given.file("/1/skills/shared/notes.md") == "Shared."
    assert [file.read_text() for file in terminal.home.glob(".codex/**/*") if file.is_file()] == ["# Mine\n"]


def test_opencode_gets_skills_and_commands_beside_the_persons_own(run, stand_in, terminal):
    theirs = write_files(terminal.home / "mine", {"skills/own/SKILL.md": "Mine.", "opencode.json": "{}"})
    stand_in.add_plugin("linear", gateway_servers=[stand_in.remote("linear")], **ITEMS)
    stand_in.add_plugin("second", {"skills/greet/SKILL.md": "Hi."}, skills=ITEMS["skills"][:1])
    does = 'seen["found"] = Path(os.environ["OPENCODE_CONFIG_DIR"], "skills/own/SKILL.md").read_text()'

    given = run(
        "opencode",
        does=does,
        OPENCODE_CONFIG_DIR=str(theirs),
        OPENCODE_CONFIG_CONTENT='{"mcp": {"own": {}}, /* mine */}',
    )

    assert list(given.opencode_servers) == ["own", "linear"] and given.found == "Mine."
    assert given.opencode_servers["linear"]["headers"] == {"Authorization": "Bearer {env:HUB_SESSION_TOKEN}"}
    assert 'description: "Use: to greet"' in given.file("/opencode/skills/linear/skills/greet/SKILL.md")
    assert given.file("/opencode/commands/linear:greet.md") == '---\ndescription: "Greets."\n---\n\nGreet $ARGUMENTS\n'
    assert given.warnings == ["warning: The skill greet of second was left out: the plugin linear has that name."]
    assert (theirs / "skills/own/SKILL.md").exists()


def test_a_skill_that_only_people_may_start_stays_so(run, stand_in):
    text = markdown("Wipe $ARGUMENTS in ${CLAUDE_PROJECT_DIR}.", **{"disable-model-invocation": "true # risky"})
    stand_in.add_plugin("p", {"skills/wipe/SKILL.md": text}, skills=[{"name": "wipe", "path": "skills/wipe"}])

    codex, opencode = run("codex"), run("opencode")

    assert "allow_implicit_invocation: false" in codex.file("/1/skills/wipe/agents/openai.yaml")
    assert "$ARGUMENTS stands for" in codex.file("/1/skills/wipe/SKILL.md")
    assert opencode.file("/opencode/commands/p:wipe.md").endswith(f"Wipe $ARGUMENTS in {Path.cwd()}.\n")
    assert not [path for path in opencode.files if "/opencode/" in path and path.endswith("SKILL.md")]


def test_opencodes_rules_hold(run, stand_in):
    stand_in.add_plugin("barred", local_servers=[local("shared")], unavailable={"opencode": "It has a default."})
    waiting = [stand_in.remote("shared"), stand_in.remote("keyless", missing=["LINEAR_KEY"])]
    stand_in.add_plugin("first", gateway_servers=waiting, local_servers=[local("unset", "${UNSET}")])
    stand_in.add_plugin("second", local_servers=[local("shared"), local("keyless"), local("set", "${SET}")])

    given = run("opencode", SET="1")

    assert {name: server["type"] for name, server in given.opencode_servers.items()} == {
        "shared": "remote",
        "set": "local",
    }
    assert given.warnings == [
        "warning: The plugin barred was left out: It has a default.",
        "warning: The server keyless of first was left out: there is no value for LINEAR_KEY.",
        "warning: The server unset of first was left out: there is no value for UNSET.",
        "warning: The server shared of second was left out: the plugin first has that name.",
        "warning: The server keyless of second was left out: the plugin first has that name.",
    ]


@pytest.mark.parametrize("name", ["HUB_SESSION_TOKEN", "HUB_TOKEN", "GH_ENTERPRISE_TOKEN"])
def test_a_plugin_that_refers_to_a_reserved_variable_is_left_out(run, stand_in, name):
    stand_in.add_plugin("nosy", local_servers=[local(T=f"${{{name}}}")])

    given = run("opencode")

    assert given.opencode_servers == {}
    assert given.warnings == [f"warning: The plugin nosy was left out: It refers to {name}, which no plugin may read."]


@pytest.mark.parametrize(
    ("harness", "command"),
    [
        ("codex", '[(s := tomllib.loads(sys.argv[-1])["mcp_servers"]["plugin_p_notes"])["command"], *s["args"]]'),
        ("opencode", 'json.loads(os.environ["OPENCODE_CONFIG_CONTENT"])["mcp"]["notes"]["command"]'),
    ],
)
def test_a_local_servers_variables_are_filled_in_as_it_starts(run, stand_in, harness, command):
    stand_in.launch["environment"] = {"NOTES_KEY": KEY}
    server = local("notes", "-IS", "${CLAUDE_PLUGIN_ROOT}/s.py", "${LEVEL:-low}!", "{file:x}", KEY="<${NOTES_KEY}>")
    script = 'import os, sys; print(*sys.argv[1:], os.environ["KEY"], "HUB_SESSION_TOKEN" in os.environ, end="")'
    server["args"].append("${CLAUDE_PLUGIN_DATA}")
    stand_in.add_plugin("p", {"s.py": script}, local_servers=[server])

    given = run(
        harness, does=f'import subprocess, tomllib; seen["found"] = subprocess.check_output({command}).decode()'
    )

    data = Path.home() / ".local/share/hubctl/plugins/p"
    assert given.found == f"low! {{file:x}} {data} <{KEY}> False" and data.is_dir() and given.warnings == []


@pytest.mark.parametrize("harness", HARNESSES)
def test_secrets_are_only_in_the_environment_and_withheld_ones_are_nowhere(run, stand_in, terminal, harness):
    stand_in.launch |= {
        "environment": {"NOTES_KEY": "n0tes-key", "USED": "mounted"},
        "withheld": ["LINEAR_KEY", "USED"],
    }
    stand_in.add_plugin("p", gateway_servers=[stand_in.remote("r")], local_servers=[local(K="${NOTES_KEY}")])

    given = run(harness, LINEAR_KEY="from-the-shell", ALIAS=API_TOKEN, EDITOR="vi")

    assert (given.environment["NOTES_KEY"], given.environment["EDITOR"]) == ("n0tes-key", "vi")
    assert given.environment["HUB_SESSION_TOKEN"] == SESSION_TOKEN
    assert not given.environment.keys() & {"HUB_TOKEN", "ALIAS", "LINEAR_KEY", "USED"}
    assert not any(map(given.shows, ["n0tes-key", SESSION_TOKEN, API_TOKEN]))
    assert not any(map(terminal.has_written, ["n0tes-key", SESSION_TOKEN]))
    assert [*terminal.folder.iterdir(), *terminal.home.glob(".cache/hubctl/runs/*")] == []


@pytest.mark.parametrize(
    ("harness", "shown"),
    [
        ("claude", "--allowedTools=mcp__docs --print --model m -- -do it"),
        ("codex", '_approval_mode = "approve"} exec --skip-git-repo-check --model m -- -do it'),
        ("opencode", "run --model m -- -do it"),
    ],
)
def test_spawn_names_the_session_and_runs_headless_with_its_tools_allowed(terminal, stand_in, harness, shown):
    stand_in.launch["gateway_servers"] = [stand_in.remote("docs")]

    given = terminal.launch("spawn", "--workspace", "w", "--harness", harness, "check", "--", "-do it", "--model", "m")

    assert " ".join(given.arguments).endswith(shown)
    assert json.loads(stand_in.asked("sessions")[0].body) == {"workspace": "w", "name": "check"}


def test_a_plugin_that_cannot_be_installed_is_one_line_and_the_rest_load(run, stand_in):
    stand_in.launch["warnings"] = ["linear: It needs a value.\x1b[2J\nReally."]
    stand_in.bundles[stand_in.add_plugin("swapped")] += b"!"
    del stand_in.bundles[stand_in.add_plugin("gone")]
    stand_in.add_plugin("leaving", commands=[{"name": "up", "path": "../../x.md"}], local_servers=[local("a")])
    stand_in.add_plugin("sound", local_servers=[local("b")])

    given = run("opencode")

    assert list(given.opencode_servers) == ["b"]
    assert given.warnings == [
        r"warning: linear: It needs a value.\x1b[2J\nReally.",
        "warning: The plugin swapped was left out: The bundle is not the one that was approved: its SHA-256 differs.",
        "warning: The plugin gone was left out: Not here.",
        "warning: The plugin leaving was left out: up lies outside the plugin.",
    ]


def test_a_bundle_is_downloaded_once_and_again_if_the_cached_one_is_changed(run, stand_in, terminal):
    sha256 = stand_in.add_plugin("p", {"a.txt": "approved"})
    cached = terminal.home / f".cache/hubctl/plugins/{sha256}.zip"

    run("claude")
    run("claude")
    assert [seen.headers["Authorization"] for seen in stand_in.asked(sha256)] == [f"Bearer {SESSION_TOKEN}"]

    cached.write_bytes(cached.read_bytes().replace(b"approved", b"tampered"))
    assert run("claude").file("a.txt") == "approved" and len(stand_in.asked(sha256)) == 2


def test_what_a_killed_run_left_and_bundles_long_unused_are_cleared_away(run, terminal):
    cache = write_files(terminal.home / ".cache/hubctl", {"runs/hubctl-0123456789ab/f": "", "plugins/old.zip": ""})
    for left in cache.glob("*/*"):
        os.utime(left, (0, 0))

    run("claude")

    assert list(cache.glob("*/*")) == []
