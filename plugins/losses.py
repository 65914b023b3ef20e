"""What removing a plugin, or replacing its servers, destroys, for the pages that ask first."""

from __future__ import annotations

from collections.abc import Collection

from installations.losses import of_installation
from installations.scopes import installations
from plugins.models import Plugin
from plugins.servers import server_ids

AFTER_PLUGIN = (
    "Running Sessions lose its remote servers at once, and the rest of it when their agent next starts. "
    "The Workspace keeps its secrets."
)


def of_plugin(plugin: Plugin) -> list[str]:
    return of_replacing(plugin, plugin.current.contents.server_names) if plugin.current else []


def of_replacing(plugin: Plugin, servers: Collection[str]) -> list[str]:
    ids = server_ids(plugin, plugin.current.contents) if plugin.current else {}
    lost = installations().filter(server__in=[server_id for name, server_id in ids.items() if name in servers])
    return [
        ", with ".join(filter(None, [f"The Installation {each}", ", ".join(of_installation(each))])) for each in lost
    ]
