"""Searches the MCP Registry, whose own search only looks for one piece of text in servers' names."""

from __future__ import annotations

from dataclasses import dataclass

from formats.refusal import Refusal
from formats.registry.listings import Listing, is_cursor
from formats.snippets.addresses import is_whole_registry_name, unwrapped
from formats.snippets.kinds import MAX_SEARCH_LENGTH, kind_of
from formats.text import is_one_line
from formats.typed_keys import may_hold_a_key
from packages.models import Server
from packages.registry.client import fetch_page
from workspaces.models import User
from workspaces.permissions import Action, require

PAGE_SIZE = 30
# Pages that have nothing to show are passed over, up to this many requests.
MAX_REQUESTS = 3
_IN_MOST_NAMES = ("mcp", "server", "servers")


@dataclass(frozen=True)
class Result:
    listing: Listing
    # The server that this Hub already has at its URL, or else of one of its packages.
    added_as: Server | None

    @property
    def is_url_added(self) -> bool:
        return bool(self.added_as and not self.added_as.definition.program)


@dataclass(frozen=True)
class Results:
    results: list[Result]
    next_cursor: str


def search_words(text: str) -> str:
    """The text as it may be sent to the Registry, or be put in an address."""
    words = " ".join(unwrapped(text).split())
    may_be_a_key = may_hold_a_key(words) and not is_whole_registry_name(words)
    if kind_of(text) != "search" or not is_one_line(words) or may_be_a_key:
        raise Refusal(
            f"That was not sent to the MCP Registry: a search is up to {MAX_SEARCH_LENGTH} characters of plain words, "
            "and nothing that could be a key.",
            field="search",
        )
    return words


def search_registry(text: str, cursor: str = "", *, actor: User) -> Results:
    """The longest word must be in a server's name, and the others there or in its title or description."""
    require(actor, Action.ADD_SERVER)
    if not is_cursor(cursor):
        raise Refusal("That cursor is not from this search: follow `next` as it is.", field="cursor")
    words = search_words(text).split()
    words = [word for word in words if word.lower() not in _IN_MOST_NAMES] or words
    longest = max(words, key=len, default="")
    others = [word for word in words if word != longest]
    for _ in range(MAX_REQUESTS):
        page = fetch_page(longest, cursor, PAGE_SIZE)
        found = [each for each in page.listings if all(map(each.mentions, others))]
        cursor = "" if page.next_cursor == cursor else page.next_cursor
        if found or not cursor:
            break
    added = _servers_at([each.remote.url for each in found if each.remote])
    added |= _servers_of([package.listed_as for each in found for package in each.hostable])
    return Results([Result(each, _added_as(each, added)) for each in found], cursor)


def _added_as(listing: Listing, added: dict[str, Server]) -> Server | None:
    places = [*(each.url.rstrip("/") for each in listing.remotes[:1]), *(each.listed_as for each in listing.hostable)]
    return next((added[each] for each in places if each in added), None)


def _servers_of(packages: list[str]) -> dict[str, Server]:
    """`packages` are written as `Definition.listed_as` has them."""
    names = [each.partition(":")[2] for each in packages]
    hosted = Server.objects.filter(workspace=None, current__manifest__mcp__program__package__in=names)
    return {server.definition.listed_as: server for server in hosted.select_related("current")}


def _servers_at(urls: list[str]) -> dict[str, Server]:
    origins = {"/".join(url.split("/")[:3]).lower() for url in urls}
    nearby = Server.objects.filter(workspace=None, current__origin__in=origins).select_related("current")
    return {server.url.rstrip("/"): server for server in nearby}
