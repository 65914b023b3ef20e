"""The fields that narrow a new Session and limit its time, on the consent page and on Start a Session."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from formats.lifetimes import lifetime_in_words, read_lifetime
from formats.refusal import Refusal
from formats.tool_names import SEPARATOR
from installations.models import Installation
from installations.scoping.qualifiers import QUALIFIER
from policy.call_rules.narrowing import Narrowing
from policy.release_rules.patterns import MAX_SESSION_PATTERNS
from sessions.models import Session

FIELDS = ("read_only", "tools", "server", "only", "lifetime_seconds")
_LIFETIMES = (3600, 8 * 3600, 86_400, 7 * 86_400, 30 * 86_400)
_WHOLE = f"{SEPARATOR}*"


@dataclass(frozen=True)
class LimitChoices:
    """As they were typed. It is no Django form, since the consent page also reads them from a query and redraws."""

    read_only: bool = False
    # all, servers or patterns.
    tools: str = "all"
    servers: list[str] = field(default_factory=list)
    patterns: str = ""
    lifetime: str = ""

    @classmethod
    def given_in(cls, data: QueryDict) -> LimitChoices:
        servers = list(dict.fromkeys(filter(None, data.getlist("server"))))[: MAX_SESSION_PATTERNS + 1]
        patterns, tools = "\n".join(data.getlist("only")).strip(), data.get("tools")
        if tools not in ("servers", "patterns"):
            # Without scripts, these can be filled in while Every tool stays chosen. Ignoring them would widen.
            tools = "patterns" if patterns else "servers" if servers else "all"
        read_only = data.get("read_only", "").lower() not in ("", "off", "false", "0")
        return cls(read_only, tools, servers, patterns, data.get("lifetime_seconds", "").strip())

    @classmethod
    def like(cls, session: Session) -> LimitChoices:
        only, lifetime = session.only, str(session.lifetime_seconds or "")
        if only is None:
            return cls(session.is_read_only, lifetime=lifetime)
        if not session.only_qualifier and all(QUALIFIER.fullmatch(each.removesuffix(_WHOLE)) for each in only):
            return cls(session.is_read_only, "servers", [each.removesuffix(_WHOLE) for each in only], "", lifetime)
        return cls(session.is_read_only, "patterns", [], "\n".join(only), lifetime)

    def __bool__(self) -> bool:
        return self.read_only or self.tools != "all" or bool(self.lifetime)

    def narrowing(self) -> Narrowing:
        """Its patterns have yet to be checked."""
        if self.tools == "all":
            return Narrowing(None, self.read_only)
        if self.tools == "servers":
            only, advice = [each + _WHOLE for each in self.servers], "Tick at least one server"
        else:
            only, advice = list(filter(str.strip, self.patterns.splitlines())), "Write at least one pattern"
        if not only:
            raise Refusal(f"{advice}, or choose Every tool.", field="only")
        return Narrowing.of(only, self.read_only)

    def lifetime_seconds(self) -> int | None:
        return read_lifetime(self.lifetime) if self.lifetime else None

    def as_query(self) -> dict[str, Any]:
        chosen = {"server": self.servers} if self.tools == "servers" else {"only": self.patterns}
        given = {"read_only": "on" * self.read_only, "tools": self.tools, "lifetime_seconds": self.lifetime} | chosen
        return {name: value for name, value in given.items() if value}

    def lifetime_options(self) -> list[tuple[str, str]]:
        options = {"": "None"} | {str(seconds): lifetime_in_words(seconds) for seconds in _LIFETIMES}
        if self.lifetime not in options:
            try:
                options[self.lifetime] = lifetime_in_words(read_lifetime(self.lifetime))
            except Refusal:
                options[self.lifetime] = self.lifetime
        return list(options.items())

    def server_options(self, installations: Iterable[Installation]) -> list[tuple[str, str]]:
        """Qualifiers and names. One that is ticked stays in the list, though the chosen place may lack it."""
        names = {each.qualifier: each.name for each in installations}
        return [*names.items(), *((each, "Not installed there") for each in self.servers if each not in names)]
