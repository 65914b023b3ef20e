"""Admin for plugins, their versions and their Drafts. Plugins are added and changed in the console."""

from __future__ import annotations

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.http import HttpRequest

from core.confirmations import DestroyedItem
from operators.common.actions import action_for_each_row
from operators.common.base import HubAdmin
from operators.common.display import lines
from operators.servers.servers import BaseDraftAdmin
from plugins import deletion_previews
from plugins.drafts import discard_plugin_draft
from plugins.health import PluginHealth, health_by_plugin
from plugins.hosting.local_servers import local_servers_of
from plugins.models import Plugin, PluginDraft, PluginVersion
from plugins.workspace_plugins import check_plugin, remove_plugin
from workspaces.models import User


@admin.register(Plugin)
class PluginAdmin(HubAdmin[Plugin]):
    list_display = ["name", "workspace", "state", "its_health", "current", "waiting", "follow", "read_at"]
    list_filter = ["workspace", "follow", ("waiting", admin.EmptyFieldListFilter)]
    list_select_related = ["workspace", "current", "waiting"]
    search_fields = ["name", "clone_url"]
    details = ("clone_url", "ref", "replace", "hosted_servers", "its_problems")
    actions = ["look_again"]
    delete_label = "Remove"
    delete_warning = deletion_previews.AFTER_PLUGIN

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        shown = super().get_changelist_instance(request)
        found = health_by_plugin(shown.result_list, request.user.pk)
        for plugin in shown.result_list:
            plugin.health = found[plugin.pk]
        return shown

    @admin.display(description="Health")
    def its_health(self, plugin: Plugin) -> str:
        return _health(plugin).condition.replace("_", " ")

    def hosted_servers(self, plugin: Plugin) -> str:
        return lines(f"{each.name}: {each.summary}" for each in local_servers_of(plugin) if each.hosting)

    def its_problems(self, plugin: Plugin) -> str:
        health = _health(plugin)
        return lines([*health.problems, *(f"{each.name}: {text}" for each in health.servers for text in each.problems)])

    def destroyed(self, plugin: Plugin) -> list[DestroyedItem]:
        return deletion_previews.destroyed_with_plugin(plugin)

    def destroy(self, plugin: Plugin, actor: User) -> None:
        remove_plugin(plugin, actor=actor)

    @action_for_each_row("Check for a new version", "Checking")
    def look_again(self, plugin: Plugin, actor: User) -> None:
        check_plugin(plugin, actor=actor)


def _health(plugin: Plugin) -> PluginHealth:
    """A list page has already set `health` on all of its rows, in one go."""
    return getattr(plugin, "health", None) or health_by_plugin([plugin], None)[plugin.pk]


@admin.register(PluginVersion)
class PluginVersionAdmin(HubAdmin[PluginVersion]):
    list_display = ["plugin", "marketplace", "url", "read_at"]
    list_filter = ["read_at"]
    search_fields = ["marketplace", "url", "commit", "sha256"]
    details = ("commit", "sha256")

    def plugin(self, version: PluginVersion) -> str:
        return str(version)


@admin.register(PluginDraft)
class PluginDraftAdmin(BaseDraftAdmin[PluginDraft]):
    list_display = ["clone_url", "name", "workspace", "reader", "state", "requested_at", "expires_at"]
    list_filter = ["state", "workspace"]
    list_select_related = ["workspace", "reader"]
    search_fields = ["clone_url", "name", "reader__username"]
    details = ("why_refused",)

    def destroy(self, draft: PluginDraft, actor: User) -> None:
        discard_plugin_draft(draft, actor=actor)
