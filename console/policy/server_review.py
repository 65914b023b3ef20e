"""The page that approves a server's Endpoint or build, and its part that fetches the server's certificate."""

from __future__ import annotations

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.debug import sensitive_post_parameters

from console.common.pages import Request, errors_on, page, posted_data, requested_page, view
from console.policy.builds import withdraw_build
from console.policy.issuer_review import issuer
from console.policy.reviewed import reviewed_definition
from console.policy.server_review_form import review_form
from formats.refusal import Refusal
from installations.oauth.issuers import WAITS_FOR_OPERATOR, waits_for_operator
from installations.policy.server_review import policy_problems
from installations.setup.lookups import open_requests_for
from packages.catalogue import server_with_id
from policy.endpoints.certificates import presented_certificate
from policy.endpoints.lookups import endpoint_at, may_be_private
from workspaces.permissions import Action, require

REQUESTS_SHOWN = 5


@sensitive_post_parameters("ca_pem")
@view("GET", "POST")
def approve(request: Request, server_id: str) -> HttpResponse:
    require(request.user, Action.MANAGE_POLICY)
    server = server_with_id(server_id, viewer=request.user)
    form = review_form(posted_data(request), server, is_optional=False)
    if form.is_valid():
        served = list(open_requests_for(server)[:2])
        with errors_on(form):
            form.save(server, request.user)
            messages.success(request, f"Approved {'' if server.definition.program else 'the Endpoint '}{form.origin}.")
            if len(served) == 1:
                # That page says what still waits, and has the next step.
                return redirect("console:setup", served[0].pk)
            if waiting := server.installations.filter(WAITS_FOR_OPERATOR).first():
                messages.warning(request, f"Nobody can connect yet. {' '.join(waits_for_operator(waiting))}")
            return redirect("console:server", server.pk)
    asked = requested_page(request, open_requests_for(server), size=REQUESTS_SHOWN)
    return page(
        request, "servers/approve", server=server, approval=form, held_back=policy_problems(server), asked=asked
    )


@sensitive_post_parameters()
@view("POST")
def certificate(request: Request, **subject: Any) -> HttpResponse:
    origin = reviewed_definition(request, **subject)[1].origin
    endpoint = endpoint_at(origin)
    is_private = may_be_private(
        request.POST.get("tier", ""), endpoint_allows=not endpoint or endpoint.private_addresses
    )
    try:
        presented = presented_certificate(origin, private=is_private, actor=request.user)
    except Refusal as refusal:
        return page(request, "servers/parts/certificate", problems=refusal.problems)
    ticked = request.POST.getlist("spki_sha256")
    return page(request, "servers/parts/certificate", certificate=presented, endpoint=endpoint, ticked=ticked)


urlpatterns = [
    path("mcp/servers/<server_id:server_id>/approve/", approve, name="approve_server"),
    path("mcp/servers/<server_id:server_id>/builds/<slug:digest>/withdraw/", withdraw_build, name="withdraw_build"),
    # The form asks for these beside the page that it is on.
    path("mcp/servers/<server_id:server_id>/approve/certificate/", certificate),
    path("mcp/servers/<server_id:server_id>/approve/issuer/", issuer),
    path("mcp/drafts/<uuid:draft_id>/certificate/", certificate),
    path("mcp/drafts/<uuid:draft_id>/issuer/", issuer),
]
