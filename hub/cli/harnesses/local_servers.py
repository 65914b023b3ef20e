"""A plugin's local servers, for harnesses that don't fill in variables as Claude Code does."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from hub.cli.harnesses.setup import plugin_folders
from hub.cli.output import warn
from plugins.contents import RESERVED_VARIABLES, VARIABLE, LaunchPlugin, LocalServer
from plugins.reading.variables import FOLDER_VARIABLES

_STARTER = Path(__file__).with_name("start_local.py")


def _variables(server: LocalServer) -> Iterator[re.Match[str]]:
    for text in (server.command, *server.args, *server.env.values()):
        yield from VARIABLE.finditer(text)


def reserved_variables(plugin: LaunchPlugin) -> list[str]:
    named = {found["name"] for server in plugin.local_servers for found in _variables(server)}
    return sorted(named & RESERVED_VARIABLES)


def missing_variables(server: LocalServer, environment: Mapping[str, str]) -> list[str]:
    needed = {found["name"] for found in _variables(server) if found["default"] is None}
    return sorted(name for name in needed - FOLDER_VARIABLES if not environment.get(name))


def warn_of_missing_variables(plugin: LaunchPlugin, environment: Mapping[str, str]) -> None:
    for server in plugin.local_servers:
        if missing := missing_variables(server, environment):
            warn(f"The server {server.name} of {plugin.name} starts with no value for {', '.join(missing)}.")


def start_command(server: LocalServer, root: Path, file: Path) -> list[str]:
    """Variables are filled in as the server starts, so that no value is in a file or the harness's arguments."""
    plan = {
        "folders": plugin_folders(root),
        "hidden": sorted(RESERVED_VARIABLES),
        # Each text, split at its variables.
        "command": [VARIABLE.split(text) for text in (server.command, *server.args)],
        "env": {name: VARIABLE.split(text) for name, text in server.env.items()},
    }
    file.write_text(json.dumps(plan))
    return [sys.executable, "-I", "-S", str(_STARTER), str(file)]
