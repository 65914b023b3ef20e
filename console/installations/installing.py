"""Pages that make, change and remove an Installation."""

from __future__ import annotations

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters

from console.common.pages import Request, confirmation_page, errors_on, page, posted_data, view
from console.installations.forms import InstallForm, SettingsForm
from console.installations.lookup import managed_installation
from core.changes import change
from formats.refusal import Forbidden
from installations.deletion import deletion_previews
from installations.editing.install import change_installation, install, remove_installation
from installations.tools.allow_lists import pattern_warnings
from packages.catalogue import refuse_plugin_server, server_with_id
from workspaces.permissions import Action, Permissions
from workspaces.teams.workspaces import visible_workspaces


@sensitive_post_parameters()
@view("GET", "POST")
def new(request: Request, server_id: str) -> HttpResponse:
    server, permissions = server_with_id(server_id, viewer=request.user), Permissions.of(request.user)
    refuse_plugin_server(server)
    if not permissions.may_anywhere(Action.MANAGE_INSTALLATIONS):
        raise Forbidden("Only a maintainer of a Workspace may install an MCP server.")
    workspaces = {str(each.pk): each for each in visible_workspaces(request.user, Action.MANAGE_INSTALLATIONS)}
    workspace = workspaces.get(
        (request.POST or request.GET).get("workspace", ""), next(iter(workspaces.values()), None)
    )
    form = InstallForm(posted_data(request), server, permissions, workspace)
    if form.is_valid():
        with errors_on(form), change():
            installation = install(server, **form.scope_fields(form.cleaned_data) | form.values(), actor=request.user)
            messages.success(request, f"Installed {installation}.")
            return redirect("console:installation", installation.pk)
    return page(request, "installations/new", server=server, form=form, several_workspaces=len(workspaces) > 1)


@view("GET", "POST")
def settings(request: Request, pk: int) -> HttpResponse:
    installation = managed_installation(request, pk)
    form = SettingsForm(posted_data(request), installation, Permissions.of(request.user))
    if form.is_valid():
        with errors_on(form), change():
            edits = form.edits()
            destroyed = deletion_previews.destroyed_by_change(installation, edits)
            change_installation(installation, **edits, actor=request.user)
            form.confirm(destroyed)
            messages.success(request, "Saved the settings.")
            return redirect("console:installation", pk)
    warnings = pattern_warnings([installation])[pk]
    return page(
        request, "installations/settings", installation=installation, form=form, manages=True, warnings=warnings
    )


@view("GET", "POST")
def remove(request: Request, pk: int) -> HttpResponse:
    installation = managed_installation(request, pk)
    refuse_plugin_server(installation.server)

    def act() -> HttpResponse:
        remove_installation(installation, actor=request.user)
        messages.success(request, f"Removed {installation}.")
        return redirect("console:server", installation.server_id)

    return confirmation_page(
        request,
        f"Remove {installation}?",
        destroyed=lambda: deletion_previews.destroyed_with_installation(installation),
        act=act,
        note=f"Running Sessions lose {installation.qualifier} at once.",
        button="Remove the Installation",
        back=reverse("console:installation_settings", args=[pk]),
    )


urlpatterns = [
    path("mcp/servers/<server_id:server_id>/install/", new, name="install"),
    path("mcp/installations/<int:pk>/settings/", settings, name="installation_settings"),
    path("mcp/installations/<int:pk>/remove/", remove, name="remove_installation"),
]
