"""The Policy page, which explains whether a secret may go to a server from a Repo."""

from __future__ import annotations

from django import forms
from django.http import HttpResponse
from django.urls import path

from console.common.forms import literal
from console.common.pages import Request, errors_on, page, view
from console.common.pickers import PickOne
from installations.models import Installation
from installations.scoping.visibility import visible_installations
from sessions.release_explanations import explain_release
from workspaces.models import Repo
from workspaces.permissions import Action, Permissions
from workspaces.teams.repos import visible_repos


def _describe_scope(installation: Installation) -> str:
    """Tells apart an Installation and the one that it overrides, which often share a name and a qualifier."""
    if installation.workspace is None:
        return "global"
    return f"{'some Repos' if installation.scope == Installation.Scope.REPOS else 'all'} of {installation.workspace}"


class ExplanationForm(forms.Form):
    installation = PickOne(
        Installation.objects.none(),
        searches=("name", "qualifier", "workspace__name"),
        detail=lambda each: f"{each.qualifier}, {_describe_scope(each)}",
    )
    repo = PickOne(Repo.objects.none())
    secret = literal(
        "Secret",
        placeholder="server:@acme/linear-mcp#apiKey",
        required=False,
        help_text="Left empty, the answer covers every secret that the MCP server declares.",
    )

    def __init__(self, request: Request) -> None:
        # A link may fill in one half, for the person to choose the other.
        is_asked = not request.htmx and ("secret" in request.GET or {"installation", "repo"} <= request.GET.keys())
        super().__init__(request.GET if is_asked else None, initial=request.GET.dict())
        self.fields["installation"].queryset = visible_installations(request.user)  # type: ignore[attr-defined]
        self.fields["repo"].queryset = visible_repos(request.user)  # type: ignore[attr-defined]


@view("GET")
def explanation_page(request: Request) -> HttpResponse:
    form, answer = ExplanationForm(request), {}
    if form.is_valid():
        with errors_on(form):
            answer = form.cleaned_data | {"explanation": explain_release(**form.cleaned_data, viewer=request.user)}
    may_change = Permissions.of(request.user).may(Action.MANAGE_POLICY)
    can_ask = visible_installations(request.user).exists() and visible_repos(request.user).exists()
    return page(request, "why", form=form, can_ask=can_ask, may_change=may_change, **answer)


urlpatterns = [path("policy/why/", explanation_page, name="why")]
