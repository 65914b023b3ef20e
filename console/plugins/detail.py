"""A plugin's page, and what is done from it."""

from __future__ import annotations

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django_htmx.http import HttpResponseClientRefresh

from console.pages import Request, ask_before, page, posted, view
from console.plugins.contents import contents_shown
from console.plugins.forms import SettingsForm
from console.plugins.lookup import address_of, managed_plugin, visible_plugin
from installations.models import Installation
from installations.readiness import Status, statuses
from installations.scopes import installations
from plugins import lists, losses
from plugins.contents import Contents
from plugins.models import Plugin
from plugins.servers import server_ids
from workspaces.access import Action, Standing


@view("GET")
def plugin_page(request: Request, pk: int, plugin: str) -> HttpResponse:
    found = visible_plugin(request, pk, plugin)
    is_reading = found.reads_done < found.reads_asked
    if request.htmx:
        return HttpResponse(status=204) if is_reading else HttpResponseClientRefresh()
    context = {"manages": Standing.of(request.user).may(Action.MANAGE_PLUGINS, pk), "is_reading": is_reading}
    if found.current:
        contents = found.current.contents
        shown = contents_shown(request, found.workspace, contents) | {"installed": _installed(request, found, contents)}
        return page(request, "plugins/plugin", plugin=found, version=found.current, **context, **shown)
    return page(request, "plugins/plugin", plugin=found, **context)


@view("GET", "POST")
def settings(request: Request, pk: int, plugin: str) -> HttpResponse:
    found = managed_plugin(request, pk, plugin)
    form = SettingsForm(posted(request), found)
    if form.is_valid():
        entry = form.entry()
        if (destroys := losses.of_replacing(found, entry.replace)) and "sure" not in request.POST:
            return page(request, "plugins/settings", plugin=found, form=form, destroys=destroys, manages=True)
        with form.errors_here():
            lists.put_plugin(found.workspace, entry, actor=request.user)
            messages.success(request, "Saved the settings.")
            return redirect(address_of(found))
    return page(request, "plugins/settings", plugin=found, form=form, manages=True)


@view("POST")
def check(request: Request, pk: int, plugin: str) -> HttpResponse:
    found = visible_plugin(request, pk, plugin)
    lists.check_plugin(found, actor=request.user)
    return redirect(address_of(found))


@view("GET", "POST")
def remove(request: Request, pk: int, plugin: str) -> HttpResponse:
    found = managed_plugin(request, pk, plugin)
    if request.method == "POST":
        lists.remove_plugin(found, actor=request.user)
        messages.success(request, f"Removed {found} from {found.workspace}.")
        return redirect("console:plugins")
    return ask_before(
        request,
        f"Remove {found} from {found.workspace}?",
        destroys=losses.of_plugin(found),
        note=losses.AFTER_PLUGIN,
        button="Remove the plugin",
        back=address_of(found, "plugin_settings"),
    )


def _installed(request: Request, plugin: Plugin, contents: Contents) -> dict[str, tuple[Installation, Status]]:
    """By the plugin's name for each remote server."""
    names = {server_id: name for name, server_id in server_ids(plugin, plugin.current).items()}
    rows = list(installations().filter(server__in=names))
    states = statuses(rows, request.user.pk)
    return {names[each.server_id]: (each, states[each.pk]) for each in rows}


urlpatterns = [
    path("workspaces/<int:pk>/plugins/<plugin>/", plugin_page, name="plugin"),
    path("workspaces/<int:pk>/plugins/<plugin>/settings/", settings, name="plugin_settings"),
    path("workspaces/<int:pk>/plugins/<plugin>/check/", check, name="check_plugin"),
    path("workspaces/<int:pk>/plugins/<plugin>/remove/", remove, name="remove_plugin"),
]
