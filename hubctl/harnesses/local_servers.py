"""Starts a plugin's local servers for harnesses that don't fill in variables as Claude Code does."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from formats.plugins.contents import RESERVED_VARIABLES, VARIABLE, LaunchPlugin, LocalServer, environment_variables
from hubctl.harnesses.setup import plugin_folders
from hubctl.terminal.output import warn

_STARTER = Path(__file__).with_name("start_local.py")


def missing_variables(server: LocalServer, environment: Mapping[str, str]) -> list[str]:
    needed = environment_variables([server])
    return sorted(name for name in needed if needed[name] and not environment.get(name))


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
