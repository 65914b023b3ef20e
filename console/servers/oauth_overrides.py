"""The page on which an operator sets a server's OAuth overrides."""

from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from console.common.forms import literal, literal_lines
from console.common.pages import Request, errors_on, page, posted_data, view
from core.changes import change
from core.edit_forms import EditForm
from formats.refusal import NotFound
from installations.oauth.authorization_params import params_as_lines, params_from_lines
from installations.oauth.overrides import set_override, stored_override
from packages.catalogue import server_with_id
from packages.models import Server
from workspaces.permissions import Action, require


class OverrideForm(EditForm, forms.Form):
    field_groups = (("omit_resource", "resource"),)

    accept_issuer_mismatch = forms.BooleanField(
        label="Accept issuer metadata that names another issuer",
        required=False,
        help_text="For an issuer whose metadata names another host, or leaves out its tenant path.",
    )
    assume_pkce = forms.BooleanField(
        label="Assume that the issuer does PKCE",
        required=False,
        help_text="For an issuer that does it without saying so, as Entra ID and Cognito do.",
    )
    omit_resource = forms.BooleanField(
        label="Send no resource parameter",
        required=False,
        help_text="For an issuer that refuses any. Its tokens are then not bound to this server.",
    )
    resource = literal("Resource", required=False, help_text="Sent in place of the one that the server declares.")
    authorization_params = literal_lines(
        "Authorization parameters",
        rows=3,
        required=False,
        placeholder="access_type=offline",
        help_text="One name=value a line, added to the address at which people sign in. No credentials. "
        "An empty value leaves out a parameter that the Hub adds, such as prompt.",
    )

    def __init__(self, data: Any, server: Server) -> None:
        super().__init__(data)
        self.server = server
        self.initial = self.stored()

    def stored(self) -> dict[str, Any]:
        override = stored_override(self.server)
        stored = {name: getattr(override, name) for name in self.fields}
        return stored | {"authorization_params": params_as_lines(override.authorization_params)}

    def overrides(self) -> dict[str, Any]:
        merged = self.merged()
        return merged | {"authorization_params": params_from_lines(merged["authorization_params"])}

    def shown_facts(self) -> dict[str, str]:
        origin = Server.objects.filter(pk=self.server.pk).values_list("current__origin", flat=True).first()
        return {"The server's origin": str(origin)}


@view("GET", "POST")
def overrides(request: Request, server_id: str) -> HttpResponse:
    require(request.user, Action.MANAGE_POLICY)
    server = server_with_id(server_id, viewer=request.user)
    if server.definition.program:
        raise NotFound(f"{server} is hosted, and a hosted server uses no OAuth.")
    form = OverrideForm(posted_data(request), server)
    if form.is_valid():
        with errors_on(form), change():
            set_override(server, **form.overrides(), actor=request.user)
            messages.success(request, "Saved the OAuth overrides.")
            return redirect("console:server", server.pk)
    return page(request, "servers/overrides", server=server, form=form)


urlpatterns = [
    path("mcp/servers/<server_id:server_id>/oauth/", overrides, name="oauth_overrides"),
]
