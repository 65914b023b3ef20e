"""Making, changing and removing an Installation."""

from __future__ import annotations

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters

from console.installations.forms import InstallForm, SettingsForm
from console.installations.lookup import managed_installation
from console.pages import Request, ask_before, errors_on, page, posted, view
from core.changes import change
from core.refusal import Forbidden
from installations.install import change_installation, install, remove_installation
from packages.catalogue import refuse_if_of_a_plugin, server_with_id
from workspaces.access import Action, Standing
from workspaces.teams import visible_workspaces


@sensitive_post_parameters()
@view("GET", "POST")
def new(request: Request, server_id: str) -> HttpResponse:
    server, standing = server_with_id(server_id, viewer=request.user), Standing.of(request.user)
    refuse_if_of_a_plugin(server)
    if standing.workspace_ids(Action.MANAGE_INSTALLATIONS) == []:
        raise Forbidden("Only a maintainer of a Workspace may install an MCP server.")
    workspaces = {str(each.pk): each for each in visible_workspaces(request.user, Action.MANAGE_INSTALLATIONS)}
    workspace = workspaces.get(
        (request.POST or request.GET).get("workspace", ""), next(iter(workspaces.values()), None)
    )
    form = InstallForm(posted(request), server, standing, workspace)
    if form.is_valid():
        with errors_on(form), change():
            installation = install(server, **form.placement() | form.values(), actor=request.user)
            messages.success(request, f"Installed {installation}.")
            return redirect("console:installation", installation.pk)
    return page(request, "installations/new", server=server, form=form, several_workspaces=len(workspaces) > 1)


@view("GET", "POST")
def settings(request: Request, pk: int) -> HttpResponse:
    installation = managed_installation(request, pk)
    form = SettingsForm(posted(request), installation, Standing.of(request.user))
    if form.is_valid():
        with errors_on(form), change():
            change_installation(installation, **form.placement() | form.tool_rules(), actor=request.user)
            messages.success(request, "Saved the settings.")
            return redirect("console:installation", pk)
    return page(request, "installations/settings", installation=installation, form=form, manages=True)


@view("GET", "POST")
def remove(request: Request, pk: int) -> HttpResponse:
    installation = managed_installation(request, pk)
    refuse_if_of_a_plugin(installation.server)
    if request.method == "POST":
        remove_installation(installation, actor=request.user)
        messages.success(request, f"Removed {installation}.")
        return redirect("console:server", installation.server_id)
    filled = {value.slot for value in installation.values.defer("sealed")}
    destroys = [f"Its {each.title}" for slot, each in installation.server.definition.slots.items() if slot in filled]
    if accounts := installation.connections.count():
        destroys.append(f"Its connection to {accounts} OAuth account{pluralize(accounts)}")
    if installation.oauthclients.exists():
        destroys.append("Its OAuth client")
    repos = installation.reached_repos().count()
    return ask_before(
        request,
        f"Remove {installation}?",
        destroys=[*destroys, "Its settings and approved tools"],
        note=f"It is on for {repos} Repo{pluralize(repos)}. Running Sessions lose {installation.qualifier} at once.",
        button="Remove the Installation",
        back=reverse("console:installation_settings", args=[pk]),
    )


urlpatterns = [
    path("mcp/servers/<server_id:server_id>/install/", new, name="install"),
    path("mcp/installations/<int:pk>/settings/", settings, name="installation_settings"),
    path("mcp/installations/<int:pk>/remove/", remove, name="remove_installation"),
]
