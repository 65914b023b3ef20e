"""The pages on which a member enters their own values for an Installation, and on which those are removed."""

from __future__ import annotations

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters

from console.common.pages import Request, confirmation_page, errors_on, page, posted_data, requested_page, view
from console.installations.connections import next_page
from console.installations.forms import StoredValuesForm
from console.installations.lookup import visible_installation
from core.changes import change
from installations.credentials import personal_keys
from installations.models import Installation
from installations.users.access import require_user


@sensitive_post_parameters()
@view("GET", "POST")
def my_values(request: Request, pk: int) -> HttpResponse:
    """Takes `next`, the page to come back to."""
    installation = visible_installation(request, pk)
    form = StoredValuesForm(posted_data(request), installation, request.user)
    if installation.has_personal_keys and form.is_valid():
        with errors_on(form), change():
            edits = form.edits()
            personal_keys.set_own_values(
                installation,
                edits["values"],
                masked=edits["masked"],
                revision=edits["revision"],
                server_url=edits["server_url"],
                actor=request.user,
            )
            messages.success(request, "Saved. Only your own Sessions use it, and the Hub will never show it again.")
            return redirect(next_page(request) or reverse("console:installation", args=[pk]))
    return my_values_page(request, installation, form)


def my_values_page(request: Request, installation: Installation, form: StoredValuesForm | None = None) -> HttpResponse:
    personal_keys.require_personal_keys(installation, request.user)
    require_user(installation, request.user)
    form = form or StoredValuesForm(None, installation, request.user)
    context = {"installation": installation, "server": installation.server, "form": form, "values": form.rows()}
    back = next_page(request) or reverse("console:installation", args=[installation.pk])
    return page(request, "installations/my_values", **context, next=next_page(request), back=back)


@view("GET", "POST")
def remove_values(request: Request, pk: int, holder: str) -> HttpResponse:
    installation = visible_installation(request, pk)
    member = personal_keys.holder_named(installation, holder, request.user)
    whose = "your keys" if member == request.user else f"the keys of {member}"

    def act() -> HttpResponse:
        personal_keys.remove_member_values(installation, member, actor=request.user)
        messages.success(request, f"Removed {whose}.")
        return redirect("console:installation", pk)

    return confirmation_page(
        request,
        f"Remove {whose} at {installation}?",
        destroyed=lambda: personal_keys.destroyed_by_removing(installation, member, actor=request.user),
        act=act,
        note="Calls that used them are refused until new ones are entered. This revokes no key at the service.",
        button="Remove the keys",
        back=reverse("console:installation", args=[pk]),
    )


def personal_keys_context(request: Request, installation: Installation) -> dict[str, Any] | None:
    if not installation.has_personal_keys:
        return None
    holders = sorted(
        personal_keys.key_holders(installation, request.user), key=lambda each: each.member != request.user
    )
    titles = {secret.key: secret.title for secret in installation.server.definition.secrets}
    shown = requested_page(request, holders, size=10, parameter="holders")
    return {
        "page": shown,
        "rows": [
            (each, [title for key, title in titles.items() if key not in each.keys_with_values]) for each in shown
        ],
        "has_own": bool(holders) and holders[0].member == request.user,
    }


urlpatterns = [
    path("mcp/installations/<int:pk>/my-values/", my_values, name="my_values"),
    path("mcp/installations/<int:pk>/member-values/<str:holder>/remove/", remove_values, name="remove_member_values"),
]
