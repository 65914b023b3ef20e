"""Prepares Codex, which takes servers as overrides of its configuration, and skills only from its plugin cache."""

from __future__ import annotations

import json
import shutil
import sys
from itertools import pairwise
from pathlib import Path

import tomlkit

from formats.client_configs import TOKEN_VARIABLE
from formats.plugins.components.items import SKILL_MD
from formats.plugins.contents import GatewayServer, LaunchPlugin, LocalServer
from hubctl.harnesses import restrictions, skills
from hubctl.harnesses.local_servers import start_command, warn_of_missing_variables
from hubctl.harnesses.plugin_options import set_options
from hubctl.harnesses.setup import SERVER_START_SECONDS, HarnessSetup, UniqueNames, hold_headers, skip_plugin_on_error
from hubctl.local.files import scratch_folder

_HEADLESS_COMMANDS = {"exec", "e", "review"}
_OPTIONS_WITH_VALUE = {
    "-a", "--ask-for-approval", "-c", "--config", "-C", "--cd", "-i", "--image", "-m", "--model", "-p", "--profile",
    "-s", "--sandbox", "--add-dir", "--disable", "--enable", "--env", "--local-provider", "--remote",
    "--remote-auth-token-env",
}  # fmt: skip
_ARGUMENTS_PREAMBLE = "Below, $ARGUMENTS stands for what the user wrote after this skill's name.\n\n"


def headless_arguments(prompt: str, arguments: list[str]) -> list[str]:
    return ["exec", "--skip-git-repo-check", *arguments, "--", prompt]


def prepare(setup: HarnessSetup) -> list[str]:
    # Names are prefixed, because Codex would merge the member's server of the same name in, and may then fail.
    servers: dict[str, dict[str, object]] = {}
    names, settings = UniqueNames(), []

    def add_remote(name: str, server: GatewayServer) -> None:
        headers = hold_headers(server)
        if server.transport == "sse":
            relay = ["-P", "-m", "hubctl.harnesses.sse_relay", server.url, *map(":".join, headers.items())]
            servers[names.take(name)] = {
                "command": sys.executable,
                "args": relay,
                "env_vars": sorted(setup.environment),
                **_timeout(server),
            }
        else:
            entry = {"url": server.url, "bearer_token_env_var": TOKEN_VARIABLE, **_timeout(server)}
            servers[names.take(name)] = entry | ({"http_headers": headers} if headers else {})

    for server in setup.gateway_servers:
        add_remote(f"hub_{server.name}", server)
    marketplace = None
    for plugin, root in setup.plugins:
        with skip_plugin_on_error(plugin):
            marketplace = marketplace or setup.cleanup.enter_context(scratch_folder(_home(setup) / "plugins" / "cache"))
            set_options(plugin, root, setup)
            _install(plugin, root, marketplace / root.name / "1")
            settings.append(f"plugins.{root.name}@{marketplace.name}.enabled=true")
            for server in plugin.gateway_servers:
                add_remote(f"plugin_{plugin.name}_{server.name}", server)
            for local in plugin.local_servers:
                name = names.take(f"plugin_{plugin.name}_{local.name}")
                command, *arguments = start_command(local, root, setup.folder / f"{name}.json")
                # Codex passes on only the variables that are named.
                passed = sorted(setup.environment.keys() - {TOKEN_VARIABLE})
                servers[name] = {"command": command, "args": arguments, "env_vars": passed, **_timeout(local)}
            warn_of_missing_variables(plugin, setup.environment)
    if settings:
        settings.append("features.omit_skill_descriptions=false")
    is_headless = _subcommand(setup.arguments) in _HEADLESS_COMMANDS
    if is_headless and servers:
        # By default Codex waits a second, and then answers without the slower servers.
        settings.append(f"mcp_optional_startup_grace_ms={SERVER_START_SECONDS * 1000}")
    approves = is_headless and not restrictions.codex_has_own_approvals(setup.arguments)
    stored = restrictions.codex_stored_servers(setup.arguments, _home(setup))
    for name, fields in servers.items():
        limits, member_decides = restrictions.codex_limits(stored, name, fields.get("url"))
        table = tomlkit.inline_table()
        table["startup_timeout_sec"] = SERVER_START_SECONDS
        # With nobody there to ask, Codex would cancel each call.
        table.update(
            fields | limits | ({"default_tools_approval_mode": "approve"} if approves and not member_decides else {})
        )
        settings.append(f"mcp_servers.{name}={table.as_string()}")
    # The shared daemon keeps the environment, and so the token, of whoever started it.
    flags = [] if is_headless or "--no-daemon" in setup.arguments else ["--no-daemon"]
    return flags + [part for setting in settings for part in ("-c", setting)] + setup.arguments


def _timeout(server: GatewayServer | LocalServer) -> dict[str, float]:
    return {"tool_timeout_sec": server.timeout_ms / 1000} if server.timeout_ms else {}


def _subcommand(arguments: list[str]) -> str:
    """Returns the first word that is neither an option nor an option's value. What follows -- is a prompt."""
    for before, word in pairwise(["", *arguments]):
        if word == "--" or not (word.startswith("-") or before in _OPTIONS_WITH_VALUE):
            return word
    return ""


def _home(setup: HarnessSetup) -> Path:
    return Path(setup.environment.get("CODEX_HOME") or Path.home() / ".codex")


def _install(plugin: LaunchPlugin, root: Path, target: Path) -> None:
    """Copies a plugin into Codex's cache. Other runs of Codex ignore it, since only this run's flags enable it."""
    skills.copy_without_skills(root, target)
    shutil.rmtree(target / "commands", ignore_errors=True)
    names = UniqueNames([*(entry.name for entry in root.glob("skills/*")), *(skill.name for skill in plugin.skills)])
    for skill in plugin.skills:
        folder = target / skill.path
        # Codex looks only in skills/.
        if Path(skill.path).parent != Path("skills"):
            folder = target / "skills" / names.take(skill.name)
            skills.copy_without_skills(skills.item_path(root, skill), folder)
        _write_skill(folder, skill.name, skill.description or skill.name, skills.read_skill(skill, root))
    for command in plugin.commands:
        name = names.take(command.name.replace(":", "-"))
        description = command.description or f"The /{command.name} command."
        _write_skill(target / "skills" / name, name, description, skills.read_command(command, root))
    file = target / ".claude-plugin" / "plugin.json"
    manifest = {key: value for key, value in json.loads(file.read_bytes()).items() if key not in ("skills", "commands")}
    file.write_text(json.dumps(manifest | {"name": root.name}))


def _write_skill(folder: Path, name: str, description: str, prompt: skills.Prompt) -> None:
    text = _ARGUMENTS_PREAMBLE + prompt.text if "$ARGUMENTS" in prompt.text else prompt.text
    skills.write_markdown(folder / SKILL_MD, text, name=name, description=description)
    own_settings = folder / "agents" / "openai.yaml"
    if prompt.only_when_asked and not own_settings.exists():
        own_settings.parent.mkdir(exist_ok=True)
        own_settings.write_text("policy:\n  allow_implicit_invocation: false\n")
