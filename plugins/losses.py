"""What removing a plugin, or replacing its servers, destroys, for the pages that ask first."""

from __future__ import annotations

from collections.abc import Collection

from installations.losses import of_installations
from installations.models import Installation
from plugins.models import Plugin
from plugins.servers import server_ids

AFTER_PLUGIN = (
    "Running Sessions lose its remote servers at once, and the rest of it when their agent next starts. "
    "The Workspace keeps its secrets."
)


def of_plugin(plugin: Plugin) -> list[str]:
    return of_replacing(plugin, plugin.current.contents.server_names) if plugin.current else []


def of_replacing(plugin: Plugin, servers: Collection[str]) -> list[str]:
    ids = server_ids(plugin, plugin.current)
    return of_installations(Installation.objects.filter(server__in=[ids[name] for name in servers if name in ids]))
