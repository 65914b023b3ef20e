"""Finds the plugin that a URL names, and builds the URLs of a plugin's pages."""

from __future__ import annotations

from django.urls import reverse

from console.common.pages import Request
from console.workspaces.lookup import workspace_with_id
from packages.models import Server
from plugins.models import Plugin
from plugins.workspace_plugins import plugin_named
from workspaces.permissions import Action, require


def visible_plugin(request: Request, pk: int, name: str) -> Plugin:
    return plugin_named(workspace_with_id(request, pk), name)


def managed_plugin(request: Request, pk: int, name: str) -> Plugin:
    plugin = visible_plugin(request, pk, name)
    require(request.user, Action.MANAGE_PLUGINS, pk)
    return plugin


def plugin_url(plugin: Plugin, page: str = "plugin") -> str:
    return reverse(f"console:{page}", args=[plugin.workspace_id, plugin.name])


def owning_plugin_url(server: Server) -> str:
    """Empty for a server that does not come from a plugin."""
    return reverse("console:plugin", args=[server.workspace_id, server.pk.split("/")[1]]) if server.workspace_id else ""
