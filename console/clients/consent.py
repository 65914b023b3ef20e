"""The authorization endpoint, where a member allows a client to sign in."""

from __future__ import annotations

from typing import Any

from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path

from console.clients.consent_form import Choices, consent_address, form_context, shown_fingerprint, wants_search
from console.clients.hubctl_login import unless_hubctl
from console.clients.leaving import letting_form_reach, send_to_client
from console.common.pages import Request, posted_data, view
from console.installations.connections import connect
from console.installations.lookup import visible_installation
from console.installations.personal_keys import my_values_page
from console.sessions.limits_form import LimitChoices
from formats.refusal import Refusal
from formats.urls.redirect_uris import Destination, destination_of
from sessions.clients.authorizing import AuthorizationRequest, Terms, read_request, refusal_url
from sessions.clients.offers import allow_as_shown
from sessions.clients.places import Places
from sessions.clients.site_requests import ask_for_site
from sessions.clients.sites import is_allowed


@view("GET", "POST")
def authorize(request: Request) -> HttpResponse:
    try:
        asked = read_request(request.GET, actor=request.user)
        destination = destination_of(asked.redirect_uri, asked.state)
        if not is_allowed(destination):
            return _site_not_allowed(request, asked, destination)
    except Refusal as refusal:
        if request.htmx:
            raise
        return _page(request, "refused", refusal.status, problems=refusal.problems)

    def leave(url: str, outcome: str) -> HttpResponse:
        return send_to_client(request, url, destination, name=asked.client.name, outcome=outcome)

    if asked.error:
        return leave(refusal_url(asked), f"The Hub refused the client's request. {asked.error}")
    # A redraw by htmx also sends the name of a button that only has the focus.
    pressed = posted_data(request) or ()
    if "deny" in pressed:
        return leave(refusal_url(asked), "You did not allow it, so it gets nothing.")
    if "connect" in pressed:
        return _connect_and_come_back(request)
    places, status, problems = Places(request.user, asked.qualifier), 200, []
    if "allow" in pressed:
        try:
            place = places.named(request.POST.get("place", ""))
            limits = LimitChoices.given_in(request.POST)
            terms = Terms(wants_search(request), limits.narrowing(), limits.lifetime_seconds())
            url = allow_as_shown(asked, place, terms, shown=shown_fingerprint(request, place), actor=request.user)
            return leave(url, f"You allowed it on {place}.")
        except Refusal as refusal:
            status, problems = refusal.status, refusal.problems
    context = {"asked": asked, "destination": destination, "problems": problems}
    if places.workspaces.exists() or places.repos.exists():
        response = _page(request, "consent", status, **context, **form_context(request, asked, places))
    else:
        has_workspace = Places(request.user).workspaces.exists()
        context |= {"has_workspace": has_workspace, "address": consent_address(request)}
        response = _page(request, "no_place", status, **context)
    return letting_form_reach(request, destination, response)


def _site_not_allowed(request: Request, asked: AuthorizationRequest, destination: Destination) -> HttpResponse:
    """Nothing here leads to the site, not even with an error: that would be an open redirect."""
    if asked.error:
        raise asked.error
    context: dict[str, Any] = {"asked": asked, "destination": destination, "address": consent_address(request)}
    try:
        context["site"] = ask_for_site(destination, asked.client.name, actor=request.user)
    except Refusal as refusal:
        context["problems"] = refusal.problems
    return _page(request, "site_not_allowed", 403, **context)


def _connect_and_come_back(request: Request) -> HttpResponse:
    """Connects an account or asks for the member's own key, with this page and its choices as the way back."""
    installation_id = request.POST["connect"]
    if not (installation_id.isascii() and installation_id.isdigit() and len(installation_id) < 19):
        raise Refusal("connect must be an Installation's id.")
    form = QueryDict(mutable=True)
    form["next"] = consent_address(request, Choices.of(request))
    request.POST = form  # type: ignore[assignment]
    installation = visible_installation(request, int(installation_id))
    return (
        my_values_page(request, installation) if installation.has_personal_keys else connect(request, installation.pk)
    )


def _page(request: Request, template: str, status: int, **context: Any) -> HttpResponse:
    return render(request, f"console/clients/{template}.html", context, status=status)


urlpatterns = [path("oauth/authorize/", unless_hubctl(authorize), name="authorize")]
