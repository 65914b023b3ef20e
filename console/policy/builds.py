"""The page that withdraws the approval of one build of a hosted server."""

from __future__ import annotations

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from console.common.pages import Request, confirmation_page, view
from formats.hosted.origins import hosted_origin
from formats.refusal import NotFound
from installations.deletion.deletion_previews import destroyed_with_endpoint
from installations.policy.changes import delete_endpoint
from packages.catalogue import server_with_id
from policy.endpoints.lookups import endpoint_at
from workspaces.permissions import Action, require


@view("GET", "POST")
def withdraw_build(request: Request, server_id: str, digest: str) -> HttpResponse:
    require(request.user, Action.MANAGE_POLICY)
    server = server_with_id(server_id, viewer=request.user)
    if (endpoint := endpoint_at(hosted_origin(server.pk, digest))) is None:
        raise NotFound(f"That is not an approved build of {server}.")

    def act() -> HttpResponse:
        delete_endpoint(endpoint, actor=request.user)
        messages.success(request, f"Withdrew the approval of {endpoint}.")
        return redirect("console:server", server.pk)

    return confirmation_page(
        request,
        f"Withdraw the approval of {endpoint}?",
        destroyed=lambda: destroyed_with_endpoint(endpoint),
        act=act,
        note="Its processes are killed at once, and Sessions that have this build are refused.",
        button="Withdraw the approval",
        back=reverse("console:server", args=[server.pk]),
    )
