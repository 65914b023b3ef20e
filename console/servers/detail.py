"""An MCP server's page, with going back to a Revision, deleting, and OAuth overrides."""

from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse

from console.common.forms import literal
from console.common.pages import Request, confirmation_page, errors_on, page, posted_data, requested_page, view
from console.policy.server_review_form import ServerReviewForm
from core.changes import change
from core.edit_forms import EditForm
from installations.deletion import deletion_previews
from installations.health.readiness import statuses
from installations.oauth.overrides import stored_override
from installations.oauth.setup import set_override
from installations.scoping.visibility import visible_installations
from installations.upgrades.confirming import delete_server
from installations.upgrades.previews import may_change_server
from packages.catalogue import revision_numbered, server_with_id
from packages.drafts import draft_from_revision
from packages.models import Server
from workspaces.permissions import Action, Permissions, require

ROWS_SHOWN = 10


class OverrideForm(EditForm, forms.Form):
    field_groups = (("omit_resource", "resource"),)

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

    def __init__(self, data: Any, server: Server) -> None:
        super().__init__(data)
        self.server = server
        self.initial = self.stored()

    def stored(self) -> dict[str, Any]:
        override = stored_override(self.server)
        return {name: getattr(override, name) for name in self.fields}

    def shown_facts(self) -> dict[str, str]:
        origin = Server.objects.filter(pk=self.server.pk).values_list("current__origin", flat=True).first()
        return {"The server's origin": str(origin)}


@view("GET")
def server_page(request: Request, server_id: str) -> HttpResponse:
    server, permissions = server_with_id(server_id, viewer=request.user), Permissions.of(request.user)
    theirs = visible_installations(request.user).filter(server=server).annotate(repo_count=Count("repos"))
    installations = requested_page(request, theirs.order_by("name", "pk"), size=ROWS_SHOWN)
    states = statuses(list(installations), request.user.pk)
    return page(
        request,
        "servers/server",
        server=server,
        approval=ServerReviewForm(None, server.pk, server.definition),
        installations=installations,
        installed=[(each, states[each.pk]) for each in installations],
        elsewhere=server.installations.count() - installations.paginator.count,
        revisions=requested_page(request, server.revisions.defer("manifest"), size=ROWS_SHOWN, parameter="history"),
        may_change=may_change_server(request.user, server),
        may_install=permissions.may_anywhere(Action.MANAGE_INSTALLATIONS),
        may_approve=permissions.may(Action.MANAGE_POLICY),
    )


@view("POST")
def go_back(request: Request, server_id: str, number: int) -> HttpResponse:
    revision = revision_numbered(server_with_id(server_id, viewer=request.user), number)
    return redirect("console:draft", draft_from_revision(revision, actor=request.user).pk)


@view("GET", "POST")
def delete(request: Request, server_id: str) -> HttpResponse:
    server = server_with_id(server_id, viewer=request.user)
    name = server.revision.display_name

    def act() -> HttpResponse:
        delete_server(server, actor=request.user)
        messages.success(request, f"Deleted {name}.")
        return redirect("console:mcp")

    return confirmation_page(
        request,
        f"Delete {name}?",
        destroyed=lambda: deletion_previews.destroyed_with_server(server, request.user),
        act=act,
        note="Running Sessions lose its tools at once." if server.installations.exists() else "",
        button="Delete the server",
        back=reverse("console:server", args=[server.pk]),
    )


@view("GET", "POST")
def overrides(request: Request, server_id: str) -> HttpResponse:
    require(request.user, Action.MANAGE_POLICY)
    server = server_with_id(server_id, viewer=request.user)
    form = OverrideForm(posted_data(request), server)
    if form.is_valid():
        with errors_on(form), change():
            set_override(server, **form.merged(), actor=request.user)
            messages.success(request, "Saved the OAuth overrides.")
            return redirect("console:server", server.pk)
    return page(request, "servers/overrides", server=server, form=form)


urlpatterns = [
    path("mcp/servers/<server_id:server_id>/", server_page, name="server"),
    path("mcp/servers/<server_id:server_id>/revisions/<int:number>/", go_back, name="go_back"),
    path("mcp/servers/<server_id:server_id>/delete/", delete, name="delete_server"),
    path("mcp/servers/<server_id:server_id>/oauth/", overrides, name="oauth_overrides"),
]
