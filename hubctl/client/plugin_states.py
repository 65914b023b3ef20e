"""Waits for a Hub to read plugins, and prints their states and problems."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable

from hubctl.client.api import Api, poll_until
from hubctl.terminal.output import Columns, Row, print_note, warn

SECONDS_FOR_SERVERS = 10


def pinned_version(plugin: Row) -> str:
    commit = (plugin["commit"] or "")[:7]
    return f"{plugin['version']} ({commit})" if plugin["version"] else commit


def overall_state(plugin: Row) -> str:
    """A plugin that has been read is only as ready as its servers. An older Hub gives no `health`."""
    health = plugin.get("health", "working")
    return str(plugin["state"] if plugin["state"] != "ready" or health == "working" else health)


COLUMNS: Columns = {"plugin": "name", "state": overall_state, "version": pinned_version, "upgrade": "upgrade_waiting"}


def wait_until_read(api: Api, workspace: str, names: Collection[str]) -> Row:
    """Returns the Workspace once these plugins are read, after a short wait for the check of their servers."""
    read_at: float | None = None

    def is_read(found: Row) -> bool:
        nonlocal read_at
        awaited = [plugin for plugin in found["plugins"] if plugin["name"] in names]
        if any(plugin["checking"] for plugin in awaited):
            return False
        read_at = read_at or time.monotonic()
        is_trying = any(plugin.get("health") == "checking" for plugin in awaited)
        return not is_trying or time.monotonic() - read_at > SECONDS_FOR_SERVERS

    return poll_until(api, f"workspaces/{workspace}/", is_read)


def warn_of_problems(workspace: str, plugins: Iterable[Row]) -> None:
    for plugin in plugins:
        name = plugin["name"]
        for problem in plugin["problems"]:
            warn(f"{name}: {problem}")
        for server in plugin.get("servers", []):
            for problem in server["problems"]:
                warn(f"{name}, server {server['name']}: {problem}")
        if plugin["upgrade_waiting"]:
            print_note(f"An Upgrade waits for a maintainer: hubctl plugin upgrade {name} --workspace {workspace}")
