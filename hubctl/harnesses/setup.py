"""The input to every harness's `prepare`, and the helpers that the harnesses share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from formats.plugins.contents import PLUGIN_DATA, PLUGIN_ROOT, PROJECT_FOLDER, GatewayServer, LaunchPlugin
from formats.refusal import Refusal
from hubctl.errors import describe_error
from hubctl.local.files import data_folder
from hubctl.terminal.output import warn

# How long a server has to start, and a headless agent's first turn waits. A local one may have to be downloaded first.
SERVER_START_SECONDS = 30


@dataclass(frozen=True)
class HarnessSetup:
    gateway_servers: list[GatewayServer]
    # Each plugin with the folder of this run's own copy, in the Workspace's order.
    plugins: list[tuple[LaunchPlugin, Path]]
    # The person's arguments for the harness.
    arguments: list[str]
    # The harness's environment, which `prepare` adds to.
    environment: dict[str, str]
    # A private folder that is removed after the run.
    folder: Path
    # Closed after the run.
    cleanup: ExitStack
    # The variables that were taken out of the environment, because a remote server names them.
    withheld: list[str]


class UniqueNames:
    """Hands out names that are safe in paths, TOML keys and tool names, each once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}

    def take(self, wanted: str) -> str:
        name, number = safe_name(wanted), 1
        # Case is ignored, because some file systems ignore it.
        while name.lower() in self._taken:
            number += 1
            name = f"{safe_name(wanted)}-{number}"
        self._taken.add(name.lower())
        return name


def plugin_folders(root: Path) -> dict[str, str]:
    """Returns a plugin's folders by the variables that Claude Code sets. The data folder outlasts the run."""
    data = data_folder() / "plugins" / root.name
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    return {PLUGIN_ROOT: str(root), PLUGIN_DATA: str(data), PROJECT_FOLDER: str(Path.cwd())}


def safe_name(name: str) -> str:
    """Spells a server's name as the harnesses do inside a tool's name."""
    return re.sub("[^A-Za-z0-9_-]", "_", name) or "_"


@contextmanager
def skip_plugin_on_error(plugin: LaunchPlugin) -> Iterator[None]:
    """Turns a failure to install the plugin into a warning, so that the agent starts without it."""
    try:
        yield
    except (Refusal, OSError, ValueError) as error:
        warn(f"The plugin {plugin.name} was left out: {describe_error(error)}")


def hold_headers(server: GatewayServer) -> dict[str, str]:
    """Asks the Gateway to answer a held call, with its link, before the harness gives up at the server's timeout."""
    return {"Prefer": f"wait={server.timeout_ms * 4 // 5000}"} if server.timeout_ms else {}
