"""The names that the shell completes, from the Hub that the person is logged in to."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from hubctl.client.api import PAGE_SIZE, logged_in
from hubctl.errors import Failure
from hubctl.terminal.output import Row

WAIT_SECONDS = 2
# zsh evaluates what it is offered.
_PLAIN = re.compile(r"[\w@][\w@./:-]*", re.ASCII)


def _from(path: str, names_in: Callable[[Row], Iterable[str]]) -> Callable[[], list[str]]:
    def complete() -> list[str]:
        try:
            rows = logged_in().request("GET", path, params={"limit": PAGE_SIZE}, seconds=WAIT_SECONDS)["results"]
        except (Failure, OSError):
            return []
        return sorted({name for row in rows for name in names_in(row) if _PLAIN.fullmatch(name)})

    return complete


workspaces = _from("workspaces/", lambda row: [row["name"]])
plugins = _from("workspaces/", lambda row: [plugin["name"] for plugin in row["plugins"]])
repos = _from("repos/", lambda row: [row["name"]])
secrets = _from("secrets/", lambda row: [row["name"]])
servers = _from("servers/", lambda row: [row["id"]])
installations = _from("installations/", lambda row: [row["qualifier"]])
sessions = _from("sessions/", lambda row: [row["name"], row["id"][:8]] if row["state"] != "ended" else [])
