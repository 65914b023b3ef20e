"""From an address to a plugin, and back."""

from __future__ import annotations

from django.urls import reverse

from console.common.pages import Request, one
from packages.models import Server
from plugins.models import Plugin
from plugins.workspace_plugins import plugin_named
from workspaces.access import Action, require
from workspaces.members import visible_workspaces


def visible_plugin(request: Request, pk: int, name: str) -> Plugin:
    return plugin_named(one(visible_workspaces(request.user), "Workspace", pk=pk), name)


def managed_plugin(request: Request, pk: int, name: str) -> Plugin:
    plugin = visible_plugin(request, pk, name)
    require(request.user, Action.MANAGE_PLUGINS, pk)
    return plugin


def address_of(plugin: Plugin, page: str = "plugin") -> str:
    return reverse(f"console:{page}", args=[plugin.workspace_id, plugin.name])


def address_of_owner(server: Server) -> str:
    """Empty for a server that is no plugin's."""
    return reverse("console:plugin", args=[server.workspace_id, server.pk.split("/")[1]]) if server.workspace_id else ""
