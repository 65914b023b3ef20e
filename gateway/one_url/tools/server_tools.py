"""What the one URL shows of one server. Sessions that are alike share it."""

from __future__ import annotations

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from formats.tool_names import is_short_form, prefixed
from gateway.cache.routes import Likeness
from gateway.one_url.uris import with_app_uris
from installations.permits import AccountKey
from installations.tools.odd_lists.mending import mended_tool
from policy.call_rules.facts import CallerFacts
from policy.call_rules.narrowing import Narrowing


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class ListedTool:
    """One version of a tool, ready to be put in a list."""

    own_name: str
    name: str
    # Its JSON text for clients of each era. These are one object unless they differ.
    modern: bytes
    legacy: bytes

    @classmethod
    def of(cls, qualifier: str, own_name: str, definition: object) -> ListedTool:
        """Raises UnusableTool."""
        name = prefixed(qualifier, own_name)
        modern, legacy = (
            as_json(with_app_uris(qualifier, mended_tool(definition, is_modern=is_modern)) | {"name": name})
            for is_modern in (True, False)
        )
        return cls(own_name, name, modern, modern if legacy == modern else legacy)

    def text(self, *, is_modern: bool) -> bytes:
        return self.modern if is_modern else self.legacy


@dataclass(frozen=True, slots=True)
class Connect:
    """The Hub's own tool for a server at which an account is missing."""

    own_name: str
    answer: str


class Key(NamedTuple):
    """Sessions with the same key are shown the same of a server."""

    qualifier: str
    likeness: Likeness
    narrowing: Narrowing = Narrowing()
    # None unless the Installation's rules have conditions.
    caller: CallerFacts | None = None


@dataclass(slots=True, eq=False)
class ServerTools:
    key: Key
    # The cache subjects whose expiry outdates it.
    subjects: tuple[str, ...]
    # The Installation's name. Empty if the Session's Repo can't use it.
    title: str = ""
    description: str = ""
    instructions: str = ""
    # By the name shown, in its order. A connect tool is among them.
    tools: dict[str, ListedTool] = field(default_factory=dict)
    # Set if it has the connect tool, or could have had it earlier.
    connect: Connect | None = None
    # The own name behind each short form. Hidden tools are here too, so that a call of one learns why it is refused.
    short_forms: dict[str, str] = field(default_factory=dict)
    # By Session, the own names of the tools that are blocked for it alone.
    blocked: dict[str, frozenset[str]] = field(default_factory=dict)
    # The account whose list this is. None if no call could be sent.
    account: AccountKey | None = None
    # Why none could be, if its Session has the Installation.
    problem: str = ""
    is_pinned: bool = False
    tools_only: bool = False
    is_hosted: bool = False
    # Of what a list shows of it, and of that with what a search goes by.
    digest: bytes = b""
    search_digest: bytes = b""
    is_current: bool = True

    @property
    def qualifier(self) -> str:
        return self.key.qualifier

    @property
    def likeness(self) -> Likeness:
        return self.key.likeness

    @property
    def lacks_first_list(self) -> bool:
        """Whether it can be called, but no check has got its tools yet."""
        return self.account is not None and not self.is_pinned

    def fill(self, tools: Iterable[ListedTool], known_names: Iterable[str] = ()) -> None:
        tools = sorted(tools, key=lambda tool: tool.name)
        shown = {name: prefixed(self.qualifier, name) for name in {*known_names, *(each.own_name for each in tools)}}
        # Only a server that searched for them has two names with one short form. Then it means neither.
        uses = Counter(shown.values())
        self.short_forms = {name: own for own, name in shown.items() if is_short_form(name) and uses[name] == 1}
        self.tools = {tool.name: tool for tool in tools if uses[tool.name] == 1}
        about = as_json([self.qualifier, self.title, self.description])
        self.digest = hashlib.sha256(b"".join(tool.modern for tool in self.tools.values())).digest()
        self.search_digest = hashlib.sha256(about + self.digest).digest()

    def block(self, blocked: Iterable[tuple[str, str]]) -> None:
        by_session = defaultdict(set)
        for session, name in blocked:
            by_session[session].add(name)
        self.blocked = {session: frozenset(names) for session, names in by_session.items() if session}

    def shown_to(self, session: str) -> Iterable[ListedTool]:
        hidden = self.blocked.get(session)
        return [tool for tool in self.tools.values() if tool.own_name not in hidden] if hidden else self.tools.values()


def fingerprint(servers: Iterable[ServerTools], session: str, *, for_search: bool = False) -> str:
    """Equal for Sessions that have the same tools."""
    parts = []
    for server in servers:
        if server.tools:
            hidden, digest = server.blocked.get(session), server.search_digest if for_search else server.digest
            parts.append(digest + as_json(sorted(hidden)) if hidden else digest)
    return hashlib.sha256(b"".join(parts)).hexdigest()


def as_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
