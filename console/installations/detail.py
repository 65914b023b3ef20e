"""An Installation's page: its state, values and tools."""

from __future__ import annotations

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters

from console.installations.connections import accounts_shown
from console.installations.forms import ValuesForm
from console.installations.lookup import managed_installation, visible_installation
from console.installations.remedies import may_use_account, remedy
from console.installations.tools import summary
from console.pages import Request, ask_before, errors_on, page, paged, posted, view
from console.plugins.contents import variables
from core import links
from core.refusal import NotFound, Refusal
from installations.checks import ask_for_check
from installations.install import change_installation
from installations.models import Installation
from installations.readiness import State, statuses
from installations.tool_pins import listed_tools
from workspaces.access import Action, Standing

REPOS_SHOWN = 12


@sensitive_post_parameters()
@view("GET", "POST")
def installation_page(request: Request, pk: int) -> HttpResponse:
    installation = (managed_installation if request.method == "POST" else visible_installation)(request, pk)
    form = ValuesForm(posted(request), installation.server)
    if form.is_valid():
        with errors_on(form):
            if not form.values()["values"]:
                raise Refusal("Type a value to save.")
            change_installation(installation, **form.values(), actor=request.user)
            messages.success(request, "Saved. The Hub will never show it again.")
            return redirect("console:installation", pk)

    standing = Standing.of(request.user)
    status = statuses([installation], request.user.pk)[pk]
    if request.htmx and status.state == State.CHECKING:
        return HttpResponse(status=204)
    tools = paged(request, sorted(listed_tools(installation), key=lambda tool: tool.state == "approved"))
    repos, named = installation.repos.all(), installation.server.definition.variables
    return page(
        request,
        "installations/installation",
        installation=installation,
        status=status,
        remedy=remedy(installation, status, standing),
        manages=standing.may(Action.MANAGE_INSTALLATIONS, installation.workspace_id),
        may_use_account=may_use_account(installation, standing),
        gateway_url=links.gateway(installation.qualifier),
        repos=repos[:REPOS_SHOWN],
        more_repos=max(0, repos.count() - REPOS_SHOWN),
        form=form,
        values=_values(installation, form),
        variables=variables(installation.workspace, named, named) if named and installation.workspace else [],
        accounts=accounts_shown(request, installation),
        tools=tools,
        summaries=[summary(installation, tool) for tool in tools],
    )


@view("POST")
def test(request: Request, pk: int) -> HttpResponse:
    ask_for_check(visible_installation(request, pk), actor=request.user)
    return redirect("console:installation", pk)


@view("GET", "POST")
def clear_value(request: Request, pk: int, key: str) -> HttpResponse:
    installation = managed_installation(request, pk)
    secret = next((each for each in installation.server.definition.secrets if each.key == key), None)
    if secret is None:
        raise NotFound(f"{installation} has no such header secret.")
    if request.method == "POST":
        change_installation(installation, values={key: None}, actor=request.user)
        messages.success(request, f"Cleared {secret.title}.")
        return redirect("console:installation", pk)
    return ask_before(
        request,
        f"Clear {secret.title}?",
        destroys=[f"The {secret.title} of {installation}"],
        note="Calls to it are refused until someone enters a new one.",
        button="Clear the value",
        back=reverse("console:installation", args=[pk]),
    )


def _values(installation: Installation, form: ValuesForm) -> list[dict[str, Any]]:
    stored = {value.slot: value for value in installation.values.defer("sealed")}
    slots = zip(installation.server.definition.slots.items(), form.value_fields(), strict=True)
    return [{"secret": secret, "stored": stored.get(slot), "field": field} for (slot, secret), field in slots]


urlpatterns = [
    path("mcp/installations/<int:pk>/", installation_page, name="installation"),
    path("mcp/installations/<int:pk>/test/", test, name="test"),
    path("mcp/installations/<int:pk>/values/<slug:key>/clear/", clear_value, name="clear_value"),
]
