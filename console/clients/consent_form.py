"""The consent form's choices, and what the page shows for them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from django.urls import reverse
from django.utils.http import urlencode

from console.common.pages import Request
from console.common.pickers import SHOWN
from console.installations.fix_buttons import fix_button
from console.sessions import limits_form
from console.sessions.limits_form import LimitChoices
from formats.refusal import Refusal
from installations.health.status import State
from installations.scoping.places import Place, workspace_id_of
from installations.tools.costs import SEARCH_ABOVE_TOOLS, SEARCH_TOKENS
from policy.call_rules.narrowing import Narrowing
from sessions.clients.authorizing import AuthorizationRequest
from sessions.clients.offers import OfferedServer, Offers
from sessions.clients.places import Places
from sessions.narrowing import NarrowedServers, clean_narrowing
from workspaces.permissions import Permissions

# The page's own parameters, beside the client's. They carry the member's choices across connecting an account.
_OWN_PARAMETERS = ("place", "search", *limits_form.FIELDS)
_RECENT_PLACES = 5
_SERVERS_UNFOLDED = 6
_PLACES_WITHOUT_SEARCH = 6


@dataclass(frozen=True)
class Choices:
    place: str
    # None leaves it to the page's proposal.
    search: bool | None
    # None leaves them as the client last had them.
    limits: LimitChoices | None
    find: str = ""

    @classmethod
    def of(cls, request: Request) -> Choices:
        if request.method != "POST":
            query = request.GET
            limits = LimitChoices.given_in(query) if query.keys() & limits_form.FIELDS else None
            return cls(query.get("place", ""), {"on": True, "off": False}.get(query.get("search", "")), limits)
        posted, search = request.POST, wants_search(request)
        is_as_proposed = posted.get("proposed") == _word(search)
        find = posted.get("find", "").replace("\x00", "")[:200]
        return cls(posted.get("place", ""), None if is_as_proposed else search, LimitChoices.given_in(posted), find)


def wants_search(request: Request) -> bool:
    return request.POST.get("search", "").lower() not in ("", "off", "false", "0")


def shown_fingerprint(request: Request, place: Place) -> str | None:
    """The fingerprint of the place's row on the page. None if a script names a place that the page did not list."""
    rows = (row.partition("=") for row in request.POST.get("shown", "").split())
    return next((fingerprint for name, _, fingerprint in rows if name == place.name), None)


def consent_address(request: Request, choices: Choices | None = None) -> str:
    query: dict[str, Any] = {name: values for name, values in request.GET.lists() if name not in _OWN_PARAMETERS}
    if choices:
        query |= {"place": choices.place[:200]} | ({} if choices.search is None else {"search": _word(choices.search)})
        query |= {} if choices.limits is None else choices.limits.as_query()
    return f"{request.path}?{urlencode(query, doseq=True)}"


def form_context(request: Request, asked: AuthorizationRequest, places: Places) -> dict[str, Any]:
    choices, recent = Choices.of(request), places.recent(asked.client.name)[:_RECENT_PLACES]
    chosen = places.find(choices.place)
    if chosen is None and request.method != "POST":
        chosen = recent[0] if recent else places.only()
    found, count = places.matching(choices.find, SHOWN)
    # The chosen place is always listed, or its radio button would not be sent.
    listed = list(dict.fromkeys([*filter(None, [chosen]), *([] if choices.find else recent), *found]))
    last = places.last_sign_in(asked.client.name) if choices.limits is None else None
    limits = LimitChoices.like(last) if last else choices.limits or LimitChoices()
    narrowing, limit_problems = _checked_narrowing(limits, chosen)
    offers = Offers(asked, listed, request.user, narrowing)
    installed = offers.before_narrowing[chosen] if chosen else []
    if chosen and narrowing and not limit_problems:
        limit_problems = list(NarrowedServers(narrowing, installed, request.user, workspace_id_of(chosen)).warnings())
    offer = offers.by_place[chosen] if chosen else None
    servers = _server_rows(offers.servers(chosen) if chosen else [], Permissions.of(request.user))
    proposed = bool(offer and offer.cost.suggests_search)
    return {
        "address": consent_address(request),
        "offers": offers.by_place.values(),
        "find": choices.find,
        "has_no_match": not found,
        "is_long": bool(choices.find) or count > _PLACES_WITHOUT_SEARCH,
        "unlisted": count - (len(found) if choices.find else len(listed)),
        "offer": offer,
        "servers": servers[:_SERVERS_UNFOLDED],
        "folded_servers": servers[_SERVERS_UNFOLDED:],
        "is_checking": any(server.status.state == State.CHECKING for server, _ in servers),
        "search": proposed if choices.search is None else choices.search,
        "proposed": _word(proposed),
        "limits": limits,
        "are_limits_remembered": bool(last and limits),
        "limit_problems": limit_problems,
        "has_servers": bool(installed),
        "server_options": limits.server_options(installed),
        "offers_servers": not asked.qualifier or limits.tools == "servers",
        "example": installed[0].qualifier if installed else "linear",
        "search_above": SEARCH_ABOVE_TOOLS,
        "search_tokens": SEARCH_TOKENS,
    }


def _checked_narrowing(limits: LimitChoices, place: Place | None) -> tuple[Narrowing, list[str]]:
    """With what is wrong with it. One that would be refused counts as no tool."""
    try:
        narrowing = limits.narrowing()
        return clean_narrowing(narrowing, place) if place else Narrowing(None, limits.read_only), []
    except Refusal as refusal:
        return Narrowing(()), refusal.problems


def _server_rows(servers: list[OfferedServer], permissions: Permissions) -> list[tuple[OfferedServer, str]]:
    """Each server with the label of its button, if the member can connect an account or enter a key. Those go first."""

    def label(server: OfferedServer) -> str:
        button = fix_button(server.installation, server.status, permissions)
        own = [reverse(f"console:{name}", args=[server.installation.pk]) for name in ("connect", "my_values")]
        return button.label if button and button.url in own else ""

    rows = [(server, label(server)) for server in servers]
    return sorted(rows, key=lambda row: (not row[1], row[0].status.state == State.READY))


def _word(is_on: bool) -> str:
    return "on" if is_on else "off"
