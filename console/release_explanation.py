"""May this secret go to this server from this Repo, and why?"""

from __future__ import annotations

from django import forms
from django.http import HttpResponse
from django.urls import path

from console.common.forms import literal
from console.common.pages import Request, errors_on, page, view
from console.common.pickers import PickOne
from installations.models import Installation
from installations.scopes import visible_installations
from sessions.release_explanations import explain_release
from workspaces.access import Action, Standing
from workspaces.models import Repo
from workspaces.repos import visible_repos


def _place(installation: Installation) -> str:
    """An override often has the name and the qualifier of what it overrides."""
    if installation.workspace is None:
        return "global"
    return f"{'some Repos' if installation.scope == Installation.Scope.REPOS else 'all'} of {installation.workspace}"


class Question(forms.Form):
    installation = PickOne(
        Installation.objects.none(),
        searches=("name", "qualifier", "workspace__name"),
        detail=lambda each: f"{each.qualifier}, {_place(each)}",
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
def why(request: Request) -> HttpResponse:
    form, answer = Question(request), {}
    if form.is_valid():
        with errors_on(form):
            answer = form.cleaned_data | {"explanation": explain_release(**form.cleaned_data, viewer=request.user)}
    may_change = Standing.of(request.user).may(Action.MANAGE_POLICY)
    can_ask = visible_installations(request.user).exists() and visible_repos(request.user).exists()
    return page(request, "why", form=form, can_ask=can_ask, may_change=may_change, **answer)


urlpatterns = [path("policy/why/", why, name="why")]
