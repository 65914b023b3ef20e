"""The page that leads a plugin's local server to being hosted, and the buttons that update and undo that."""

from __future__ import annotations

import shlex
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters

from console.common.forms import literal_lines
from console.common.pages import Request, confirmation_page, errors_as_messages, errors_on, page, posted_data, view
from console.installations.fix_buttons import fix_button
from console.plugins.lookup import managed_plugin, plugin_url, visible_plugin
from console.servers.hosted_lines import hosts_to_show, read_hosts
from packages.drafts import own_drafts
from packages.models import Server
from plugins.hosting import changes
from plugins.hosting.local_servers import LocalServerState, Stage, local_server_named, servers_that_fit
from plugins.models import Plugin
from workspaces.permissions import Action, Permissions

NEW = "new"


class HostForm(forms.Form):
    server = forms.ChoiceField(label="The hosted server", widget=forms.RadioSelect, required=False)
    name = forms.CharField(required=False, help_text="As the Hub's pages show it. Agents' tool names don't change.")
    hosts = literal_lines(
        "Hosts that it may reach",
        rows=3,
        required=False,
        placeholder="api.example.com\ndb.internal:5432",
        help_text="One a line, with a port unless that is 443. With none, it has no network. You can add more later.",
    )

    def __init__(self, data: Any, plugin: Plugin, state: LocalServerState) -> None:
        super().__init__(data)
        self.existing = servers_that_fit(plugin, state)
        choices = [(NEW, "Make a new one"), *((each.pk, _describe(each)) for each in self.existing)]
        self.fields["server"].choices = choices  # type: ignore[attr-defined]
        hosts = state.proposal.data.get("hosts", ()) if state.proposal else ()
        self.initial = {"server": NEW, "name": changes.proposed_name(plugin, state.name), "hosts": "\n".join(hosts)}

    def choices(self) -> dict[str, Any]:
        typed = self.cleaned_data
        if typed["server"] not in ("", NEW):
            return {"server_id": typed["server"]}
        return {"name": typed["name"], "hosts": read_hosts(typed["hosts"])}

    def forget_keys(self) -> None:
        if self.is_bound:
            typed = {name: self.data.get(name, "") for name in self.fields}
            self.data = typed | {"hosts": hosts_to_show(typed["hosts"])}


def _describe(server: Server) -> str:
    program = server.definition.program
    assert program
    runs = shlex.join([*map("=".join, program.env.items()), f"{program.package}@{program.version}", *program.args])
    reaches = ", ".join(map(str, program.hosts)) or "no host"
    return f"Use {server.revision.display_name} ({server}), which runs {runs} and may reach {reaches}"


@sensitive_post_parameters()
@view("GET", "POST")
def hosting_page(request: Request, pk: int, plugin: str, local: str) -> HttpResponse:
    found = (managed_plugin if request.method == "POST" else visible_plugin)(request, pk, plugin)
    state, permissions = local_server_named(found, local), Permissions.of(request.user)
    form = HostForm(posted_data(request), found, state)
    if form.is_valid():
        with errors_on(form):
            return redirect(_next_step(found, changes.host(found, local, **form.choices(), actor=request.user)))
    form.forget_keys()
    return page(
        request,
        "plugins/hosting",
        plugin=found,
        local=state,
        command=shlex.join([state.declared.command, *state.declared.args]),
        form=form,
        manages=permissions.may(Action.MANAGE_PLUGINS, pk),
        draft=state.draft_id and own_drafts(request.user).filter(pk=state.draft_id).first(),
        fix_button=state.installation and state.status and fix_button(state.installation, state.status, permissions),
    )


@view("POST")
def update(request: Request, pk: int, plugin: str, local: str) -> HttpResponse:
    found = managed_plugin(request, pk, plugin)
    with errors_as_messages(request):
        return redirect("console:draft", changes.draft_update(found, local, actor=request.user).pk)
    return redirect("console:hosting", pk, plugin, local)


@view("GET", "POST")
def unhost(request: Request, pk: int, plugin: str, local: str) -> HttpResponse:
    found = managed_plugin(request, pk, plugin)
    state = local_server_named(found, local)

    def act() -> HttpResponse:
        changes.unhost(found, local, actor=request.user)
        messages.success(request, f"{local} runs on each member's machine, in new and restarted Sessions.")
        if state.installation:
            messages.warning(request, f"Agents also get {state.installation}, until you remove that Installation.")
        return redirect(plugin_url(found))

    return confirmation_page(
        request,
        f"Stop hosting {local}?",
        destroyed=list,
        act=act,
        note=state.effects_of_unhosting,
        button="Stop hosting it",
        back=reverse("console:hosting", args=[pk, plugin, local]),
    )


def _next_step(plugin: Plugin, state: LocalServerState) -> str:
    if state.draft_id:
        return f"{reverse('console:draft', args=[state.draft_id])}?workspace={plugin.workspace_id}"
    if state.stage == Stage.NOT_INSTALLED and state.server:
        return f"{reverse('console:install', args=[state.server.pk])}?workspace={plugin.workspace_id}"
    return reverse("console:hosting", args=[plugin.workspace_id, plugin.name, state.name])


urlpatterns = [
    path("workspaces/<int:pk>/plugins/<plugin>/servers/<path:local>/host/", hosting_page, name="hosting"),
    path("workspaces/<int:pk>/plugins/<plugin>/servers/<path:local>/update/", update, name="update_hosting"),
    path("workspaces/<int:pk>/plugins/<plugin>/servers/<path:local>/unhost/", unhost, name="unhost"),
]
