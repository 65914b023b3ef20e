"""Fetches names from the current Hub for the shell's completion."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from hubctl.client.api import PAGE_SIZE, logged_in_api
from hubctl.errors import Failure
from hubctl.terminal.output import Row

WAIT_SECONDS = 2
# zsh evaluates completions, so only plain names are offered.
_PLAIN = re.compile(r"[\w@][\w@./:-]*", re.ASCII)


def _completer(path: str, names_in: Callable[[Row], Iterable[str]]) -> Callable[[], list[str]]:
    def complete() -> list[str]:
        try:
            rows = logged_in_api().request("GET", path, params={"limit": PAGE_SIZE}, seconds=WAIT_SECONDS)["results"]
        except (Failure, OSError):
            return []
        return sorted({name for row in rows for name in names_in(row) if _PLAIN.fullmatch(name)})

    return complete


workspaces = _completer("workspaces/", lambda row: [row["name"]])
plugins = _completer("workspaces/", lambda row: [plugin["name"] for plugin in row["plugins"]])
repos = _completer("repos/", lambda row: [row["name"]])
secrets = _completer("secrets/", lambda row: [row["name"]])
servers = _completer("servers/", lambda row: [row["id"]])
installations = _completer("installations/", lambda row: [row["qualifier"]])
sessions = _completer("sessions/", lambda row: [row["name"], row["id"][:8]] if row["state"] != "ended" else [])
