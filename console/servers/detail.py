"""A server's page, and what is done from it."""

from __future__ import annotations

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import path, reverse

from console.forms import literal
from console.pages import Request, ask_before, errors_on, page, paged, posted, view
from console.servers.approval_form import ApprovalForm
from core.refusal import Forbidden, NotFound
from installations.models import Installation, OAuthOverride
from installations.oauth.setup import set_override
from installations.previews import may_change_server
from installations.readiness import statuses
from installations.scopes import visible_installations
from installations.upgrades import delete_server
from packages.catalogue import server_with_id
from packages.drafts import draft_from_revision
from workspaces.access import Action, Standing, require

SHOWN = 10


class OverrideForm(forms.Form):
    accept_issuer_mismatch = forms.BooleanField(
        label="Accept issuer metadata that names another issuer",
        required=False,
        help_text="For an issuer with a tenant path whose metadata names the bare origin.",
    )
    omit_resource = forms.BooleanField(
        label="Send no resource parameter",
        required=False,
        help_text="For an issuer that refuses any. Its tokens are then not bound to this server.",
    )
    resource = literal("Resource", required=False, help_text="Sent in place of the one that the server declares.")


@view("GET")
def server_page(request: Request, server_id: str) -> HttpResponse:
    server, standing = server_with_id(server_id, viewer=request.user), Standing.of(request.user)
    theirs = visible_installations(request.user).filter(server=server).annotate(repo_count=Count("repos"))
    installations = paged(request, theirs.order_by("name", "pk"), size=SHOWN)
    states = statuses(list(installations), request.user.pk)
    return page(
        request,
        "servers/server",
        server=server,
        approval=ApprovalForm(None, server.pk, server.definition),
        installations=installations,
        installed=[(each, states[each.pk]) for each in installations],
        elsewhere=server.installations.count() - installations.paginator.count,
        revisions=paged(request, server.revisions.defer("manifest"), size=SHOWN, parameter="history"),
        may_change=may_change_server(request.user, server),
        may_install=standing.workspace_ids(Action.MANAGE_INSTALLATIONS) != [],
        may_approve=standing.may(Action.MANAGE_POLICY),
    )


@view("POST")
def go_back(request: Request, server_id: str, number: int) -> HttpResponse:
    revision = server_with_id(server_id, viewer=request.user).revisions.filter(number=number).first()
    if revision is None:
        raise NotFound(f"{server_id} has no Revision {number}.")
    return redirect("console:draft", draft_from_revision(revision, actor=request.user).pk)


@view("GET", "POST")
def delete(request: Request, server_id: str) -> HttpResponse:
    server = server_with_id(server_id, viewer=request.user)
    name = server.revision.display_name
    if request.method == "POST":
        delete_server(server, actor=request.user)
        messages.success(request, f"Deleted {name}.")
        return redirect("console:mcp")
    if not may_change_server(request.user, server):
        raise Forbidden(f"You may not delete {name}: ask an operator.")
    # Whoever may delete it may see every Installation of it.
    named = list(visible_installations(request.user).filter(server=server)[:SHOWN])
    destroys = [f"The MCP server {server} and its version history"]
    destroys += [f"The Installation {each}{_place(each)}, with its credentials" for each in named]
    if more := server.installations.count() - len(named):
        destroys.append(f"{more} more Installation{pluralize(more)}")
    return ask_before(
        request,
        f"Delete {name}?",
        destroys=destroys,
        note="Running Sessions lose its tools at once." if named else "",
        button="Delete the server",
        back=reverse("console:server", args=[server.pk]),
    )


@view("GET", "POST")
def overrides(request: Request, server_id: str) -> HttpResponse:
    require(request.user, Action.MANAGE_POLICY)
    server = server_with_id(server_id, viewer=request.user)
    saved = OAuthOverride.objects.filter(server=server).values(*OverrideForm.base_fields).first()
    form = OverrideForm(posted(request), initial=saved)
    if form.is_valid():
        with errors_on(form):
            set_override(server, **form.cleaned_data, actor=request.user)
            messages.success(request, "Saved the OAuth overrides.")
            return redirect("console:server", server.pk)
    return page(request, "servers/overrides", server=server, form=form)


def _place(installation: Installation) -> str:
    return f" in {installation.workspace}" if installation.workspace else ", which is global"


urlpatterns = [
    path("mcp/servers/<server_id:server_id>/", server_page, name="server"),
    path("mcp/servers/<server_id:server_id>/revisions/<int:number>/", go_back, name="go_back"),
    path("mcp/servers/<server_id:server_id>/delete/", delete, name="delete_server"),
    path("mcp/servers/<server_id:server_id>/oauth/", overrides, name="oauth_overrides"),
]
