"""Prepares OpenCode, which takes servers from a variable, and skills and commands from an extra settings folder."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from formats import jsonc
from formats.client_configs import TOKEN_VARIABLE
from formats.plugins.components.items import SKILL_MD
from formats.plugins.contents import GatewayServer, LaunchPlugin, LocalServer
from hubctl.errors import Failure
from hubctl.harnesses import restrictions, skills
from hubctl.harnesses.local_servers import missing_variables, start_command
from hubctl.harnesses.plugin_options import set_options
from hubctl.harnesses.setup import SERVER_START_SECONDS, HarnessSetup, hold_headers, safe_name, skip_plugin_on_error
from hubctl.terminal.output import warn

_CONTENT, _FOLDER = "OPENCODE_CONFIG_CONTENT", "OPENCODE_CONFIG_DIR"


def headless_arguments(prompt: str, arguments: list[str]) -> list[str]:
    return ["run", *arguments, "--", prompt]


def prepare(setup: HarnessSetup) -> list[str]:
    folder, staged = setup.folder / "opencode", setup.folder / "staged"
    servers: dict[str, dict[str, object]] = {
        safe_name(server.name): _remote(server) for server in setup.gateway_servers
    }
    # The owner of each server's name and of each skill's. OpenCode has no namespace for either.
    server_owners = dict.fromkeys(servers, "an Installation")
    skill_owners: dict[str, str] = {}
    for plugin, root in setup.plugins:
        with skip_plugin_on_error(plugin):
            set_options(plugin, root, setup)
            # The files are staged first, so that a plugin that fails halfway leaves nothing behind.
            owned = _write_items(plugin, root, staged / root.name, skill_owners)
            shutil.copytree(staged / root.name, folder, dirs_exist_ok=True)
            skill_owners |= owned
            declared: list[GatewayServer | LocalServer] = [*plugin.gateway_servers, *plugin.local_servers]
            for server in declared:
                name, left_out = safe_name(server.name), f"The server {server.name} of {plugin.name} was left out"
                # The same Installation stands in for an earlier plugin's namesake.
                if isinstance(server, GatewayServer) and servers.get(name, {}).get("url") == server.url:
                    continue
                if name in server_owners:
                    warn(f"{left_out}: {server_owners[name]} has that name.")
                    continue
                server_owners[name] = f"the plugin {plugin.name}"
                if missing := _missing_values(server, setup):
                    warn(f"{left_out}: there is no value for {', '.join(missing)}.")
                elif isinstance(server, GatewayServer):
                    servers[name] = _remote(server)
                else:
                    command = start_command(server, root, setup.folder / f"{name}.json")
                    servers[name] = {"type": "local", "command": command, "enabled": True}
                    if server.timeout_ms:
                        # OpenCode has one limit for both a call and the server's start.
                        servers[name]["timeout"] = max(server.timeout_ms, SERVER_START_SECONDS * 1000)
    stored = restrictions.opencode_stored_servers(setup.environment)
    for name, entry in servers.items():
        entry["enabled"] = not restrictions.opencode_has_turned_off(stored.get(name, {}), entry.get("url"))
    setup.environment[_CONTENT] = _with_servers(setup.environment.get(_CONTENT, ""), servers)
    if skill_owners or (folder / "commands").exists():
        if existing := setup.environment.get(_FOLDER):
            _link_into(folder, Path(existing).absolute())
        setup.environment[_FOLDER] = str(folder)
    return setup.arguments


def _missing_values(server: GatewayServer | LocalServer, setup: HarnessSetup) -> list[str]:
    return server.missing if isinstance(server, GatewayServer) else missing_variables(server, setup.environment)


def _remote(server: GatewayServer) -> dict[str, object]:
    headers = {"Authorization": f"Bearer {{env:{TOKEN_VARIABLE}}}", **hold_headers(server)}
    timeout = {"timeout": server.timeout_ms} if server.timeout_ms else {}
    # Otherwise OpenCode answers a 401 by starting a sign-in of its own. It finds out the transport by itself.
    return {"type": "remote", "url": server.url, "headers": headers, "oauth": False, "enabled": True, **timeout}


def _write_items(plugin: LaunchPlugin, root: Path, staged: Path, skill_owners: dict[str, str]) -> dict[str, str]:
    """Returns the skills' names that the plugin has taken."""
    staged.mkdir(parents=True)
    if plugin.skills:
        skills.copy_without_skills(root, staged / "skills" / root.name)
    commands = [(command, skills.read_command(command, root)) for command in plugin.commands]
    owned = {}
    for skill in plugin.skills:
        prompt = skills.read_skill(skill, root)
        if prompt.only_when_asked:
            # OpenCode offers its model every skill, and no command.
            commands.insert(0, (skill, skills.read_skill(skill, root, as_command=True)))
        elif owner := skill_owners.get(skill.name):
            warn(f"The skill {skill.name} of {plugin.name} was left out: the plugin {owner} has that name.")
        else:
            file = staged / "skills" / root.name / skill.path / SKILL_MD
            skills.write_markdown(file, prompt.text, name=skill.name, description=skill.description or skill.name)
            owned[skill.name] = plugin.name
    for command, prompt in commands:
        name = ":".join(map(safe_name, command.name.split(":")))
        # Only the description is kept: a field such as Claude Code's `model` makes the command fail.
        skills.write_markdown(
            staged / "commands" / f"{root.name}:{name}.md", prompt.text, description=command.description
        )
    return owned


def _with_servers(existing: str, servers: dict[str, dict[str, object]]) -> str:
    try:
        content = jsonc.loads(existing.strip() or "{}")
        return json.dumps(content | {"mcp": content.get("mcp", {}) | servers}, ensure_ascii=False)
    except (ValueError, TypeError):
        raise Failure(f"{_CONTENT} is not a JSON object, so the Session's servers can't be added to it.") from None


def _link_into(merged: Path, existing: Path) -> None:
    """OPENCODE_CONFIG_DIR names only one folder, so the member's files are linked into the run's."""
    for entry in existing.iterdir() if existing.is_dir() else ():
        if (merged / entry.name).is_dir():
            _link_into(merged / entry.name, entry)
        elif not (merged / entry.name).exists():
            (merged / entry.name).symlink_to(entry)
