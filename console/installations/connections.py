"""An Installation's OAuth accounts and client."""

from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters

from console.forms import literal, secret
from console.installations.lookup import managed_installation, visible_installation
from console.pages import Request, ask_before, errors_as_messages, errors_on, leave_for, page, paged, posted, view
from core.refusal import NotFound
from installations.models import Installation
from installations.oauth import connect as connecting
from installations.oauth.accounts import account_name, account_owner
from installations.oauth.context import callback_url
from installations.oauth.setup import clear_client, set_client
from installations.oauth.sign_ins import NeedsClient
from workspaces.access import Action, Standing


class ClientForm(forms.Form):
    client_id = literal("Client id")
    client_secret = secret("Client secret", required=False, help_text="Leave it empty for a public client.")
    # Only shown. The service asks the server for its issuer again.
    issuer = forms.CharField(required=False, widget=forms.HiddenInput)


def accounts_shown(request: Request, installation: Installation) -> dict[str, Any] | None:
    if installation.server.definition.auth_type != "oauth":
        return None
    own_id = request.user.pk if installation.is_personal else None
    rows = sorted(connecting.visible_connections(installation, request.user), key=lambda row: row.member_id != own_id)
    client = installation.oauthclients.defer("sealed").filter(by_hand=True).first()
    return {
        "page": paged(request, rows, size=10, parameter="accounts"),
        "is_connected": any(row.member_id == own_id for row in rows),
        "client": client,
        "callback_url": client and callback_url(client.issuer),
    }


@view("POST")
def connect(request: Request, pk: int) -> HttpResponse:
    installation = visible_installation(request, pk)
    with errors_as_messages(request):
        try:
            url = connecting.begin_sign_in(installation, actor=request.user)
        except NeedsClient as needs:
            if Standing.of(request.user).may(Action.MANAGE_INSTALLATIONS, installation.workspace_id):
                return _client_page(request, installation, ClientForm(initial={"issuer": needs.issuer}))
            messages.error(request, f"{needs.issuer} does not let the Hub register: a maintainer must enter a client.")
        else:
            return leave_for(request, url, f"Connecting {installation}")
    return redirect("console:installation", pk)


@view("GET", "POST")
def disconnect(request: Request, pk: int, connection_id: int) -> HttpResponse:
    installation = visible_installation(request, pk)
    account_owner(installation, request.user)
    row = next(
        (row for row in connecting.visible_connections(installation, request.user) if row.pk == connection_id), None
    )
    if row is None:
        raise NotFound("That account is not connected.")
    name = account_name(installation, row.member)
    if request.method == "POST":
        revoked = connecting.disconnect(installation, member=row.member, actor=request.user)
        at_issuer = "revoked its access" if revoked else "did not revoke its access: you can do that there"
        messages.success(request, f"Disconnected {name}. {row.issuer} {at_issuer}.")
        return redirect("console:installation", pk)
    return ask_before(
        request,
        f"Disconnect {name}?",
        destroys=[f"The tokens that {row.issuer} gave the Hub when {row.connected_by} connected it"],
        note="Calls that act as this account are refused until it is connected again.",
        button="Disconnect",
        back=reverse("console:installation", args=[pk]),
    )


@sensitive_post_parameters()
@view("GET", "POST")
def client(request: Request, pk: int) -> HttpResponse:
    installation = managed_installation(request, pk)
    known = installation.oauthclients.values("issuer", "client_id", "by_hand").first()
    initial = known and {"issuer": known["issuer"], "client_id": known["client_id"] if known["by_hand"] else ""}
    form = ClientForm(posted(request), initial=initial)
    if form.is_valid():
        with errors_on(form):
            typed = form.cleaned_data
            set_client(installation, typed["client_id"], typed["client_secret"], actor=request.user)
            messages.success(request, "Saved the OAuth client. Now connect an account.")
            return redirect("console:installation", pk)
    return _client_page(request, installation, form)


@view("GET", "POST")
def remove_client(request: Request, pk: int) -> HttpResponse:
    installation = managed_installation(request, pk)
    if request.method == "POST":
        clear_client(installation, actor=request.user)
        messages.success(request, "Cleared the OAuth client.")
        return redirect("console:installation", pk)
    return ask_before(
        request,
        f"Clear the OAuth client of {installation}?",
        destroys=["Its client id and secret", "Sign-ins that are under way"],
        note="Accounts that were connected through it may need reconnecting.",
        button="Clear the client",
        back=reverse("console:installation", args=[pk]),
    )


def _client_page(request: Request, installation: Installation, form: ClientForm) -> HttpResponse:
    issuer = form["issuer"].value()
    callback = issuer and callback_url(issuer)
    return page(request, "installations/client", installation=installation, form=form, issuer=issuer, callback=callback)


urlpatterns = [
    path("mcp/installations/<int:pk>/connect/", connect, name="connect"),
    path("mcp/installations/<int:pk>/accounts/<int:connection_id>/disconnect/", disconnect, name="disconnect"),
    path("mcp/installations/<int:pk>/client/", client, name="oauth_client"),
    path("mcp/installations/<int:pk>/client/clear/", remove_client, name="clear_oauth_client"),
]
