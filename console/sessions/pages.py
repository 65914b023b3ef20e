"""Pages that list, start and control Sessions."""

from __future__ import annotations

from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_variables

from console.common.pages import (
    Request,
    confirmation_page,
    errors_as_messages,
    errors_on,
    page,
    posted_data,
    requested_page,
    row_or_404,
    view,
)
from console.common.pickers import PickOne
from console.installations.connections import next_page
from console.sessions.limits_form import LimitChoices
from core import links
from core.confirmations import DestroyedItem
from formats.client_configs import ONE_ENTRY_NAME, TOKEN_VARIABLE, client_configs
from installations.tools.costs import SEARCH_ABOVE_TOOLS
from sessions import lifecycle
from sessions.clients.outdated import servers_lacking
from sessions.models import Session
from sessions.overview import overview
from workspaces.permissions import Action
from workspaces.teams.repos import visible_repos
from workspaces.teams.workspaces import visible_workspaces

_CONTROLS = {
    "restart": (lifecycle.restart, "Restarted the Session. Its token is the same."),
    "sleep": (lifecycle.sleep, "The Session is Asleep. Its next request wakes it."),
    "wake": (lifecycle.wake, "Woke the Session."),
}
_CLIENT_RESTARTED = "Restarted the Session. The client stays signed in. If it shows no new tools, reconnect it."


class StartForm(forms.Form):
    on = forms.ChoiceField(
        label="Start it on",
        widget=forms.RadioSelect,
        choices=[("repo", "A Repo"), ("workspace", "A Workspace alone, without what its Repos add")],
    )
    name = forms.CharField(
        label="Name (optional)", required=False, help_text="To tell it from your others, such as Cursor on my laptop."
    )
    search = forms.BooleanField(
        label="Tool search",
        required=False,
        help_text="The one URL lists two tools that find and call the others, which saves the agent's context. "
        f"Choose it for more than about {SEARCH_ABOVE_TOOLS} tools.",
    )

    def __init__(self, request: Request) -> None:
        super().__init__(posted_data(request))
        member = request.user
        repos, workspaces = (
            visible_repos(member, Action.START_SESSION),
            visible_workspaces(member, Action.START_SESSION),
        )
        self.fields["repo"] = PickOne(repos, label="Repo", required=False, detail=lambda repo: f"in {repo.workspace}")
        self.fields["workspace"] = PickOne(workspaces, label="Workspace", required=False)
        repo, workspace = repos.first(), workspaces.first()
        self.has_repos, self.has_workspaces = bool(repo), bool(workspace)
        on = "repo" if repo else "workspace"
        self.initial = {"on": on, "repo": request.GET.get("repo") or repo, "workspace": workspace}

    def clean(self) -> None:
        if (on := self.cleaned_data.get("on")) and on not in self.errors and not self.cleaned_data[on]:
            self.add_error(on, "Choose one.")


@view("GET")
def session_list(request: Request) -> HttpResponse:
    state = request.GET.get("state", "")
    is_known = state in Session.State.values
    wanted = lifecycle.in_state(state) if is_known else ~lifecycle.in_state(Session.State.ENDED)
    found = requested_page(request, lifecycle.visible_sessions(request.user).filter(wanted))
    tabs = [("", "Open"), *Session.State.choices]
    lacking = servers_lacking(found)
    return page(request, "sessions/list", sessions=found, state=state if is_known else "", tabs=tabs, lacking=lacking)


@sensitive_variables()
@view("GET", "POST")
def start(request: Request) -> HttpResponse:
    form, limits = StartForm(request), LimitChoices.given_in(request.POST)
    if form.is_valid():
        with errors_on(form):
            given = form.cleaned_data
            started = lifecycle.start_session(
                given[given["on"]],
                given["name"],
                search=given["search"],
                narrowing=limits.narrowing(),
                lifetime_seconds=limits.lifetime_seconds(),
                actor=request.user,
            )
            # No redirect: the token could only cross one by being stored.
            return _page(request, *started)
    return page(request, "sessions/start", form=form, limits=limits)


@view("GET")
def session_page(request: Request, pk: UUID) -> HttpResponse:
    return _page(request, _visible(request, pk))


@view("POST")
def control(request: Request, pk: UUID, verb: str) -> HttpResponse:
    act, done = _CONTROLS[verb]
    with errors_as_messages(request):
        session = act(_visible(request, pk), actor=request.user)
        messages.success(request, _CLIENT_RESTARTED if session.is_for_client and verb == "restart" else done)
    return redirect(next_page(request) or reverse("console:session", args=[pk]))


@view("GET", "POST")
def end(request: Request, pk: UUID) -> HttpResponse:
    session = _visible(request, pk)
    words = f"Its token: the agent of {session.member} on {session.repo or session.workspace} loses every tool"
    if session.is_for_client:
        words = f"The sign-in of {session.member}'s client {session}, which loses every tool until it signs in again"

    def act() -> HttpResponse:
        lifecycle.end(session, actor=request.user)
        messages.success(request, "Ended the Session.")
        return redirect("console:session", pk)

    return confirmation_page(
        request,
        f"End the Session {session}?",
        destroyed=lambda: [DestroyedItem(words, session.pk)],
        act=act,
        button="End the Session",
        back=reverse("console:session", args=[pk]),
    )


def _visible(request: Request, pk: UUID) -> Session:
    return row_or_404(lifecycle.visible_sessions(request.user), "Session", pk=pk)


def _page(request: Request, session: Session, token: str | None = None) -> HttpResponse:
    seen = overview(session)
    urls = {pin.qualifier: links.gateway(pin.qualifier) for pin in seen.pins if pin.qualifier not in seen.of_no_use}
    sse = [pin.qualifier for pin in seen.pins if pin.revision.definition.transport == "sse"]
    one_entry = client_configs({ONE_ENTRY_NAME: links.one_url()}, token)
    return page(
        request,
        "sessions/session",
        session=session,
        overview=seen,
        # Each warning ends with the URL of its fix. Only that becomes a link, since the rest may quote a server.
        warnings=seen.warnings,
        pins=requested_page(request, seen.pins),
        plugin_pins=requested_page(request, seen.plugins, parameter="plugins"),
        token=token,
        one_url=links.one_url(),
        own_url=links.session(session.pk),
        configs=list(zip(one_entry, client_configs(urls, token, sse), strict=True)),
        variable=TOKEN_VARIABLE,
    )


urlpatterns = [
    path("sessions/", session_list, name="sessions"),
    path("sessions/start/", start, name="start_session"),
    path("sessions/<uuid:pk>/", session_page, name="session"),
    path("sessions/<uuid:pk>/end/", end, name="end_session"),
    *(path(f"sessions/<uuid:pk>/{verb}/", control, {"verb": verb}, name=f"{verb}_session") for verb in _CONTROLS),
]
