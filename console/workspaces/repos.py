"""Pages that list, add and remove Repos, and show which Installations a Repo gets."""

from __future__ import annotations

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse

from console.common.forms import literal
from console.common.pages import (
    Request,
    confirmation_page,
    errors_on,
    page,
    posted_data,
    requested_page,
    row_or_404,
    search_text,
    view,
)
from console.installations.lookup import visible_installation
from formats.refusal import Forbidden
from formats.text import counted
from installations.editing.install import set_inherited
from installations.health.readiness import statuses
from installations.scoping.repo_installations import candidates_for
from installations.tools.costs import ToolCosts
from plugins.workspace_plugins import plugins
from sessions.overridden_installations import restart_sessions_still_using, sessions_still_using
from workspaces.deletion import deletion_previews
from workspaces.models import Repo, User, Workspace
from workspaces.permissions import Action, Permissions, require
from workspaces.teams.log_access import repo_entries
from workspaces.teams.repos import create_repo, delete_repo, visible_repos
from workspaces.teams.workspaces import visible_workspaces


class RepoForm(forms.Form):
    name = literal("Name", placeholder="acme/web", help_text="owner/name, or paste its clone URL.")
    workspace = forms.ModelChoiceField(
        Workspace.objects.none(), empty_label=None, help_text="Its members can start Sessions on the Repo."
    )

    def __init__(self, request: Request) -> None:
        super().__init__(posted_data(request), initial={"workspace": request.GET.get("workspace")})
        self.fields["workspace"].queryset = visible_workspaces(request.user, Action.MANAGE_REPOS)  # type: ignore[attr-defined]


@view("GET")
def repos(request: Request) -> HttpResponse:
    search = search_text(request)
    found = visible_repos(request.user).filter(name__icontains=search)
    return page(
        request, "repos/list", repos=requested_page(request, found), search=search, may_add=_may_add(request.user)
    )


@view("GET", "POST")
def add_repo(request: Request) -> HttpResponse:
    if not _may_add(request.user):
        raise Forbidden("Only a maintainer of a Workspace may add a Repo.")
    form = RepoForm(request)
    if form.is_valid():
        with errors_on(form):
            return redirect("console:repo", create_repo(**form.cleaned_data, actor=request.user).pk)
    return page(request, "repos/add", form=form)


@view("GET")
def repo(request: Request, pk: int) -> HttpResponse:
    repo, permissions = _repo(request, pk), Permissions.of(request.user)
    offered = candidates_for(repo.workspace_id, repo)
    in_use = [candidate.installation for candidate in offered if candidate.in_use]
    candidates, costs = requested_page(request, offered), ToolCosts(in_use, request.user)
    found = statuses([candidate.installation for candidate in candidates], request.user.pk)
    held = sessions_still_using(repo, viewer=request.user)
    return page(
        request,
        "repos/repo",
        repo=repo,
        candidates=candidates,
        closed=costs.closed,
        total_cost=costs.total(in_use, repo.workspace_id),
        rows=[
            (
                candidate,
                found[candidate.installation.pk],
                held.get(candidate.installation.pk),
                costs.of(candidate.installation, repo.workspace_id) if candidate.in_use else None,
            )
            for candidate in candidates
        ],
        plugins=requested_page(request, plugins().filter(workspace=repo.workspace_id), size=10, parameter="plugins"),
        entries=requested_page(request, repo_entries(repo), size=10, parameter="log"),
        may_switch=permissions.may(Action.MANAGE_INSTALLATIONS, repo.workspace_id),
        may_remove=permissions.may(Action.MANAGE_REPOS, repo.workspace_id),
    )


@view("POST")
def turn_on_or_off(request: Request, pk: int, installation_id: int, on: bool) -> HttpResponse:
    repo = _repo(request, pk)
    installation = visible_installation(request, installation_id)
    set_inherited(installation, repo, on=on, actor=request.user)
    effect = "Sessions get it when they start or restart." if on else "Its Sessions have lost it."
    messages.success(request, f"{installation} is {'on' if on else 'off'} for {repo}. {effect}")
    return redirect("console:repo", pk)


@view("POST")
def restart_sessions(request: Request, pk: int, installation_id: int) -> HttpResponse:
    repo = _repo(request, pk)
    installation = visible_installation(request, installation_id)
    restarted, left = restart_sessions_still_using(installation, repo, actor=request.user)
    if left:
        messages.warning(
            request, f"Restarted {counted(restarted, 'Session')}. {installation} is still used by {left:,}."
        )
    else:
        messages.success(request, f"Restarted {counted(restarted, 'Session')} on {repo}.")
    return redirect("console:repo", pk)


@view("GET", "POST")
def remove_repo(request: Request, pk: int) -> HttpResponse:
    repo = _repo(request, pk)
    require(request.user, Action.MANAGE_REPOS, repo.workspace_id)

    def remove() -> HttpResponse:
        delete_repo(repo, actor=request.user)
        messages.success(request, f"Removed {repo}.")
        return redirect("console:repos")

    return confirmation_page(
        request,
        f"Remove {repo}?",
        destroyed=lambda: deletion_previews.destroyed_with_repo(repo),
        act=remove,
        note=deletion_previews.AFTER_REPO,
        button="Remove the Repo",
        back=reverse("console:repo", args=[pk]),
    )


def _repo(request: Request, pk: int) -> Repo:
    return row_or_404(visible_repos(request.user), "Repo", pk=pk)


def _may_add(user: User) -> bool:
    return visible_workspaces(user, Action.MANAGE_REPOS).exists()


urlpatterns = [
    path("repos/", repos, name="repos"),
    path("repos/add/", add_repo, name="add_repo"),
    path("repos/<int:pk>/", repo, name="repo"),
    path("repos/<int:pk>/installations/<int:installation_id>/on/", turn_on_or_off, {"on": True}, name="turn_on"),
    path("repos/<int:pk>/installations/<int:installation_id>/off/", turn_on_or_off, {"on": False}, name="turn_off"),
    path(
        "repos/<int:pk>/installations/<int:installation_id>/restart/",
        restart_sessions,
        name="restart_sessions_still_using",
    ),
    path("repos/<int:pk>/remove/", remove_repo, name="remove_repo"),
]
