"""A plugin's page and settings, and the buttons that check and remove it."""

from __future__ import annotations

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.debug import sensitive_post_parameters
from django_htmx.http import HttpResponseClientRefresh

from console.common.pages import Request, confirmation_page, page, posted_data, view
from console.plugins.contents import contents_context
from console.plugins.forms import SettingsForm
from console.plugins.lookup import managed_plugin, plugin_url, visible_plugin
from console.plugins.setting_rows import setting_rows
from console.workspaces.setting_forms import SettingForm, save_setting
from core.changes import change
from plugins import deletion_previews, workspace_plugins
from plugins.health import PluginHealth, health_by_plugin
from plugins.models import Plugin
from workspaces.permissions import Action, Permissions


@sensitive_post_parameters("value")
@view("GET", "POST")
def plugin_page(request: Request, pk: int, plugin: str) -> HttpResponse:
    found = visible_plugin(request, pk, plugin)
    form = SettingForm(posted_data(request), found.workspace)
    if saved := save_setting(request, form, plugin_url(found)):
        return saved
    is_reading = found.is_being_checked
    if request.htmx:
        return HttpResponse(status=204) if is_reading else HttpResponseClientRefresh()
    manages, health = Permissions.of(request.user).may(Action.MANAGE_PLUGINS, pk), _health(request, found)
    context = {"manages": manages, "is_reading": is_reading, "health": health}
    if found.current:
        installed = {each.name: (each.installation, each.status) for each in health.servers if each.installation}
        shown = contents_context(request, found.workspace, found.contents, found) | {"installed": installed}
        shown |= {"form": form, "settings": (rows := setting_rows(found, form))}
        if form.is_bound and not any(row.form is form for row in rows):
            messages.error(request, f"Nothing was saved, and {found} no longer takes that setting.")
        return page(request, "plugins/plugin", plugin=found, version=found.current, **context, **shown)
    return page(request, "plugins/plugin", plugin=found, **context)


@view("GET", "POST")
def settings(request: Request, pk: int, plugin: str) -> HttpResponse:
    found = managed_plugin(request, pk, plugin)
    form = SettingsForm(posted_data(request), found)
    if form.is_valid():
        with form.errors_without_indexes(), change():
            entry = form.entry()
            destroyed = deletion_previews.destroyed_by_replacing(found, entry.replace)
            workspace_plugins.put_plugin(found.workspace, entry, actor=request.user)
            # Asking undoes the save. It comes second, so that nobody is asked about a save that would be refused.
            form.confirm(destroyed)
            messages.success(request, "Saved the settings.")
            return redirect(plugin_url(found))
    return page(request, "plugins/settings", plugin=found, health=_health(request, found), form=form, manages=True)


@view("POST")
def check(request: Request, pk: int, plugin: str) -> HttpResponse:
    found = visible_plugin(request, pk, plugin)
    workspace_plugins.check_plugin(found, actor=request.user)
    return redirect(plugin_url(found))


@view("GET", "POST")
def remove(request: Request, pk: int, plugin: str) -> HttpResponse:
    found = managed_plugin(request, pk, plugin)

    def act() -> HttpResponse:
        workspace_plugins.remove_plugin(found, actor=request.user)
        messages.success(request, f"Removed {found} from {found.workspace}.")
        return redirect("console:plugins")

    return confirmation_page(
        request,
        f"Remove {found} from {found.workspace}?",
        destroyed=lambda: deletion_previews.destroyed_with_plugin(found),
        act=act,
        note=deletion_previews.AFTER_PLUGIN,
        button="Remove the plugin",
        back=plugin_url(found, "plugin_settings"),
    )


def _health(request: Request, plugin: Plugin) -> PluginHealth:
    return health_by_plugin([plugin], request.user.pk)[plugin.pk]


urlpatterns = [
    path("workspaces/<int:pk>/plugins/<plugin>/", plugin_page, name="plugin"),
    path("workspaces/<int:pk>/plugins/<plugin>/settings/", settings, name="plugin_settings"),
    path("workspaces/<int:pk>/plugins/<plugin>/check/", check, name="check_plugin"),
    path("workspaces/<int:pk>/plugins/<plugin>/remove/", remove, name="remove_plugin"),
]
