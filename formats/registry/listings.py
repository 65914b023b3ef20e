"""Reads the replies of the MCP Registry's API. Anyone may publish there, so every text is cut and escaped."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from formats.json_values import line_of, object_of, objects_in, text_of
from formats.refusal import Refusal
from formats.registry.packages import ListedPackage, packages_of
from formats.registry.publishers import namespace_of, publisher_in_words
from formats.registry.url_variables import UrlVariable, variables_of
from formats.text import is_one_line, quoted_line
from formats.urls.embedded_keys import key_in_url
from formats.urls.origins import MAX_URL_LENGTH

MAX_NAME_LENGTH = 200
MAX_VERSION_LENGTH = 255
MAX_CURSOR_LENGTH = 1024
_MAX_REMOTES = 10
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9.-]*/[A-Za-z0-9._-]+")
_OFFICIAL = "io.modelcontextprotocol.registry/official"


@dataclass(frozen=True)
class Remote:
    # It may have {variables}.
    url: str
    variables: list[UrlVariable]
    entry: dict[str, Any] = field(repr=False)

    @property
    def host(self) -> str:
        authority = re.split("[/?#]", self.url.partition("://")[2] or self.url)[0]
        return quoted_line(authority.rpartition("@")[2], 100)

    @property
    def holds_a_key(self) -> bool:
        return any(each.is_secret for each in self.variables) or bool(key_in_url(self.url))


@dataclass(frozen=True)
class Listing:
    """One version of a server."""

    name: str
    version: str
    title: str
    description: str
    # active, deprecated or deleted.
    status: str
    is_latest: bool
    # The one that suits the Hub best comes first.
    remotes: list[Remote]
    # Those that the Hub can host come first.
    packages: list[ListedPackage]
    # Its server.json.
    document: dict[str, Any] = field(repr=False)

    @property
    def remote(self) -> Remote | None:
        return next(iter(self.remotes), None)

    @property
    def has_a_usable_url(self) -> bool:
        return bool(self.remote and not self.remote.holds_a_key)

    @property
    def hostable(self) -> list[ListedPackage]:
        return [each for each in self.packages if not each.problem]

    @property
    def publisher(self) -> str:
        return namespace_of(self.name)

    @property
    def publisher_label(self) -> str:
        return publisher_in_words(self.publisher)

    @property
    def obstacle(self) -> str:
        """Why the Hub can't add it, if it can't."""
        if self.has_a_usable_url or self.hostable:
            return ""
        if self.remote:
            return "The Hub can't take it: its URL seems to hold a key, and everyone on the Hub can see a URL."
        if self.packages:
            return f"The Hub can't take it: it lists no URL, {self.packages[0].problem} A plugin can run it locally."
        return "The Hub can't take it: it lists neither a URL nor a package."

    def package_chosen(self, choice: str) -> ListedPackage | None:
        """`choice` is npm, pypi or a package's name. Without one a usable URL wins, and the answer is None."""
        if not choice:
            return None if self.has_a_usable_url else next(iter(self.hostable), None)
        chosen = next((each for each in self.packages if choice in (each.registry, each.package, each.label)), None)
        if chosen is None:
            listed = ", ".join(each.label for each in self.hostable) or "none"
            raise Refusal(f"{self.name} lists no such package. Those that the Hub can host: {listed}.", field="package")
        if chosen.problem:
            raise Refusal(f"The Hub can't take it: {chosen.problem}", field="package")
        return chosen

    def mentions(self, word: str) -> bool:
        return word.casefold() in f"{self.name} {self.title} {self.description}".casefold()


@dataclass(frozen=True)
class ListingPage:
    listings: list[Listing]
    # Empty on the last page.
    next_cursor: str


def is_server_name(text: str) -> bool:
    return len(text) <= MAX_NAME_LENGTH and bool(_NAME.fullmatch(text))


def is_version(text: str) -> bool:
    # A version is a step of a path, where dots alone would lead elsewhere.
    return len(text) <= MAX_VERSION_LENGTH and is_one_line(text) and bool(text.strip("."))


def is_cursor(text: str) -> bool:
    return len(text) <= MAX_CURSOR_LENGTH and is_one_line(text)


def read_page(reply: object, limit: int) -> ListingPage | None:
    """The latest versions that are not deleted. None if the reply is no list of servers."""
    servers = object_of(reply).get("servers", False)
    # Go writes an empty list as null.
    if not isinstance(servers, list | None):
        return None
    listings = list(filter(None, map(read_listing, (servers or [])[:limit])))
    if servers and not listings:
        return None
    cursor = object_of(object_of(reply).get("metadata")).get("nextCursor")
    current = [each for each in listings if each.is_latest and each.status != "deleted"]
    return ListingPage(current, cursor if isinstance(cursor, str) and is_cursor(cursor) else "")


def read_listing(reply: object) -> Listing | None:
    server = object_of(object_of(reply).get("server"))
    name, version = server.get("name"), server.get("version")
    if not (isinstance(name, str) and is_server_name(name) and isinstance(version, str) and is_version(version)):
        return None
    official = object_of(object_of(object_of(reply).get("_meta")).get(_OFFICIAL))
    return Listing(
        name,
        version,
        title=line_of(server.get("title"), 100),
        description=line_of(server.get("description"), 300),
        status=line_of(official.get("status"), 20) or "active",
        is_latest=official.get("isLatest") is not False,
        remotes=_remotes(server),
        packages=packages_of(server),
        document=server,
    )


def _remotes(server: dict[str, Any]) -> list[Remote]:
    remotes = [
        Remote(url, variables_of(url, entry.get("variables")), entry)
        for entry in objects_in(server.get("remotes"))[:_MAX_REMOTES]
        if (url := text_of(entry.get("url")))
        and len(url) <= MAX_URL_LENGTH
        and re.fullmatch(r"\S+", url)
        and is_one_line(url)
    ]
    return sorted(remotes, key=lambda each: (each.holds_a_key, each.entry.get("type") == "sse", bool(each.variables)))
