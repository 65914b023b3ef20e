"""What a plugin's Upgrade means for its hosted servers, which stay as they are until someone edits them."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace

from formats.plugins.contents import Contents, LocalServer
from plugins.models import Hosting, Plugin


def hostings_after(plugin: Plugin, new: Contents, renames: Mapping[str, str]) -> dict[str, Hosting]:
    """A hosting follows its server's name, and ends when the plugin has no such local server any more."""
    return {
        after.name: replace(hosting, changed_at=time.time()) if _differs(before, after) else hosting
        for hosting, before, after in _followed(plugin, new, renames)
        if after
    }


def hosting_warnings(plugin: Plugin, new: Contents, renames: Mapping[str, str]) -> Iterator[str]:
    for hosting, before, after in _followed(plugin, new, renames):
        hosted = f"The hosted server {hosting.server_id}"
        if after is None:
            yield f"It has no local server {before.name} any more. {hosted} stays, until a maintainer removes it."
        elif _differs(before, after):
            yield f"It changes its server {before.name}. {hosted} does not follow: update it on the plugin's page."


def _followed(
    plugin: Plugin, new: Contents, renames: Mapping[str, str]
) -> Iterator[tuple[Hosting, LocalServer, LocalServer | None]]:
    hostings, after = plugin.hostings, {each.name: each for each in new.local_servers}
    # A name that another server has been renamed to is that server's.
    taken = set(renames.values())
    for before in plugin.contents.local_servers:
        if before.name in hostings:
            name = renames.get(before.name) or (None if before.name in taken else before.name)
            yield hostings[before.name], before, after.get(name or "")


def _differs(before: LocalServer, after: LocalServer) -> bool:
    return (before.command, before.args, before.env) != (after.command, after.args, after.env)
