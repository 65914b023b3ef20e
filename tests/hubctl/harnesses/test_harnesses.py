"""What each harness is given. `make harnesses` shows that the real ones take it."""

import json
import re
import sys

import pytest

from tests.support.hub import REPO
from tests.support.marketplace import local, markdown, plugin, remote, write_files

pytestmark = pytest.mark.slow

KEY = 'a "key" with $igns'
ITEMS = {
    "skills/greet/SKILL.md": markdown("Run ${CLAUDE_PLUGIN_ROOT}/hello.", description="Use: to greet"),
    "skills/wipe/SKILL.md": markdown("Wipe ${CLAUDE_PROJECT_DIR}.", **{"disable-model-invocation": "true # risky"}),
    "skills/greet/web/SKILL.md": "For the web.",
    "skills/shared/notes.md": "Shared.",
    "more/review/SKILL.md": "Review it.",
    "commands/greet.md": "\ufeff"
    + markdown("Greet $ARGUMENTS", description="Hi.", model="sonnet").replace("\n", "\r\n"),
}


@pytest.fixture
def run(hubctl):
    return lambda harness, *arguments, **options: hubctl.launch(
        "run", harness, "--repo", REPO, "--", *arguments, **options
    )


@pytest.fixture
def linear(server):
    servers = {"my linear": remote(server.url), "notes": local(K="${K}")}
    made = plugin(servers=servers, files=ITEMS)
    made[".claude-plugin/plugin.json"]["skills"] = "./more"
    return made


def test_claude_gets_each_plugin_as_a_folder_with_its_own_names_for_its_servers(run, hub, team, linear, server):
    hub.stock(server.url)
    hub.install(name="Docs", values={"apiKey": "key"})
    replaced = {"wiki": local(), "manual": local()}
    linear[".mcp.json"]["mcpServers"] |= replaced
    team.has({"linear": linear}, replace=dict.fromkeys(replaced, "docs"))

    given = run("claude", "fix it", K="mine")

    assert [each.partition("=")[0] for each in given.arguments] == ["--plugin-dir", "fix it"]
    servers = given.claude_servers("linear")
    assert servers["my linear"] == {
        "type": "http",
        "url": f"{hub.url}/gateway/linear-my-linear",
        "headers": {"Authorization": "Bearer ${HUB_SESSION_TOKEN}"},
    }
    assert servers["notes"]["env"] == {"K": "${K}", "HUB_SESSION_TOKEN": ""}
    # Claude Code would keep only one of two servers at one URL.
    assert servers["wiki"]["url"] != servers["manual"]["url"]
    assert {servers[name]["url"].partition("?")[0] for name in replaced} == {f"{hub.url}/gateway/docs"}
    assert given.file("greet/SKILL.md") == ITEMS["skills/greet/SKILL.md"] and not given.shows(server.origin)


def test_codex_gets_commands_as_skills_and_its_home_is_left_as_it_was(run, hubctl, hub, team, linear):
    write_files(hubctl.home, {".codex/config.toml": "# Mine\n"})
    team.has({"linear": linear})

    given = run("codex", "--profile", "review")

    assert given.codex_settings["mcp_servers"]["plugin_linear_my_linear"] == {
        "url": f"{hub.url}/gateway/linear-my-linear",
        "bearer_token_env_var": "HUB_SESSION_TOKEN",
        "startup_timeout_sec": 30,
    }
    assert given.warnings == ["warning: The server notes of linear starts with no value for K."]
    assert given.arguments[0] == "--no-daemon"
    assert "/plugins/linear/hello." in given.file("/1/skills/greet/SKILL.md")
    whole = re.search(r"files are in (.*)\.", given.file("/1/skills/greet/SKILL.md"))[1]
    assert [path for path in given.files if path.endswith("web/SKILL.md")] == [f"{whole}/web/SKILL.md"]
    assert 'name: "review"' in given.file("/1/skills/review-2/SKILL.md")
    command = given.file("/1/skills/greet-2/SKILL.md")
    assert command.endswith("Greet $ARGUMENTS\n") and "$ARGUMENTS stands for" in command and "sonnet" not in command
    assert "allow_implicit_invocation: false" in given.file("/1/skills/wipe/agents/openai.yaml")
    assert given.file("/1/skills/shared/notes.md") == "Shared."
    assert [file.read_text() for file in hubctl.home.glob(".codex/**/*") if file.is_file()] == ["# Mine\n"]


def test_opencode_gets_skills_and_commands_beside_the_persons_own(run, hubctl, team, linear):
    theirs = write_files(hubctl.home / "mine", {"skills/own/SKILL.md": "Mine.", "opencode.json": "{}"})
    team.has({"linear": linear, "second": plugin(skills=["greet"])})
    does = 'seen["found"] = Path(os.environ["OPENCODE_CONFIG_DIR"], "skills/own/SKILL.md").read_text()'
    own = {"OPENCODE_CONFIG_DIR": str(theirs), "OPENCODE_CONFIG_CONTENT": '{"mcp": {"own": {}}, /* mine */}'}

    given = run("opencode", does=does, K="mine", **own)

    assert list(given.opencode_servers) == ["own", "my_linear", "notes"] and given.found == "Mine."
    assert given.opencode_servers["my_linear"]["headers"] == {"Authorization": "Bearer {env:HUB_SESSION_TOKEN}"}
    assert 'description: "Use: to greet"' in given.file("/opencode/skills/linear/skills/greet/SKILL.md")
    assert given.file("/opencode/commands/linear:greet.md") == '---\ndescription: "Hi."\n---\n\nGreet $ARGUMENTS\n'
    assert given.file("/opencode/commands/linear:wipe.md").endswith(f"Wipe {hubctl.folder}.\n")
    assert not [path for path in given.files if "/opencode/" in path and path.endswith("wipe/SKILL.md")]
    assert given.warnings == ["warning: The skill greet of second was left out: the plugin linear has that name."]
    assert (theirs / "skills/own/SKILL.md").exists()


def test_an_installation_that_stands_in_a_plugin_keeps_its_own_name_where_that_is_left_out(run, hub, team, server):
    hub.stock(server.url)
    hub.install(values={"apiKey": "key"})
    team.has({"p": plugin(servers={"issues": local(), "notes": local("./notes")})}, replace={"issues": "linear"})

    assert list(run("codex").codex_settings["mcp_servers"]) == ["plugin_p_issues", "plugin_p_notes"]
    assert list(run("opencode").opencode_servers) == ["linear"]


def test_opencodes_five_rules_hold(run, team, server):
    first = {"shared": remote(server.url), "keyless": remote(server.url, token="KEY"), "unset": local("a", "${UNSET}")}
    plugins = {
        "default": {"shared": local("npx", "${LEVEL:-low}")},
        "relative": {"shared": local("./bin/server")},
        "nosy": {"shared": local(T="${HUB_SESSION_TOKEN}")},
        "first": first,
        "second": {"shared": local(), "set": local("npx", "${SET}")},
    }
    team.has({name: plugin(name, servers=servers) for name, servers in plugins.items()})

    given = run("opencode", SET="1")

    assert {name: each["type"] for name, each in given.opencode_servers.items()} == {"shared": "remote", "set": "local"}
    for subject, reason in [
        ("plugin default", "takes no ${NAME:-default}"),
        ("plugin relative", "write ${CLAUDE_PLUGIN_ROOT}/bin/server"),
        ("plugin nosy", "HUB_SESSION_TOKEN, which no plugin may read"),
        ("server unset of first", "no value for UNSET"),
        ("server shared of second", "the plugin first has that name"),
        ("server keyless of first", "no value for KEY"),
    ]:
        [line] = [line for line in given.warnings if subject in line]
        assert reason in line


def test_a_local_servers_variables_are_filled_in_as_it_starts(run, hubctl, team):
    arguments = ["-IS", "${CLAUDE_PLUGIN_ROOT}/s.py", "${CLAUDE_PLUGIN_DATA}", "{file:x}"]
    notes = local(sys.executable, *arguments, KEY="<${NOTES_KEY}>")
    script = 'import os, sys; print(*sys.argv[1:], os.environ["KEY"], "HUB_SESSION_TOKEN" in os.environ, end="")'
    with_default = {"level": local(sys.executable, "-ISc", "print('${LEVEL:-low}!', end='')")}
    team.has(
        {"p": plugin(servers={"notes": notes}, files={"s.py": script}), "q": plugin(servers=with_default)},
        secrets={"NOTES_KEY": KEY},
    )
    in_codex = """
tables = [tomllib.loads(each)["mcp_servers"] for each in sys.argv if each.startswith("mcp_servers.")]
commands = [[server["command"], *server["args"]] for table in tables for server in table.values()]"""
    in_opencode = 'commands = [json.loads(os.environ["OPENCODE_CONFIG_CONTENT"])["mcp"]["notes"]["command"]]'
    starts = 'import subprocess, tomllib\n{}\nseen["found"] = [subprocess.check_output(c).decode() for c in commands]'

    codex, opencode = run("codex", does=starts.format(in_codex)), run("opencode", does=starts.format(in_opencode))

    data = hubctl.home / ".local/share/hubctl/plugins/p"
    said = f"{data} {{file:x}} <{KEY}> False"
    assert (codex.found, opencode.found, codex.warnings) == ([said, "low!"], [said], []) and data.is_dir()


@pytest.mark.parametrize(
    ("harness", "shown"),
    [
        ("claude", "--allowedTools=mcp__linear --print --model m -- -do it"),
        ("codex", '_approval_mode = "approve"} exec --skip-git-repo-check --model m -- -do it'),
        ("opencode", "run --model m -- -do it"),
    ],
)
def test_spawn_names_the_session_and_runs_headless_with_its_tools_allowed(hubctl, hub, server, harness, shown):
    hub.stock(server.url)
    hub.install()

    given = hubctl.launch("spawn", "--repo", REPO, "--harness", harness, "check", "--", "-do it", "--model", "m")

    assert " ".join(given.arguments).endswith(shown)
    assert [session["name"] for session in hub.all("sessions/")] == ["check"]
    if harness == "claude":
        assert list(json.loads(given.file("/mcp.json"))["mcpServers"]) == ["linear"]
