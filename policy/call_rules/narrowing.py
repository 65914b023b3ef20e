"""A Session's narrowing: the part of its member's tools that it was started with."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from formats.text import quoted_line
from formats.tool_names import SEPARATOR, prefixed, short_qualifier
from policy.call_rules.facts import ToolFacts
from policy.failures.denial import Denial
from policy.release_rules.patterns import excluded_by, first_match, matches

_PATTERNS_NAMED = 5


class NarrowedOut(Denial):
    """A denial that comes of how the Session was started, so that nothing on the Installation's page would mend it."""


@dataclass(frozen=True, slots=True)
class Narrowing:
    # Patterns over `<qualifier>__<tool>`. None is every tool.
    only: tuple[str, ...] | None = None
    read_only: bool = False

    @classmethod
    def of(cls, only: Iterable[str] | None, read_only: bool) -> Narrowing:
        return cls(None if only is None else tuple(only), read_only)

    def __bool__(self) -> bool:
        return self.read_only or self.only is not None

    def __str__(self) -> str:
        """Such as `read-only, only linear__*`. Empty if it leaves every tool."""
        parts = ["read-only"] if self.read_only else []
        if self.only is not None:
            named = " ".join(quoted_line(each, 80) for each in self.only[:_PATTERNS_NAMED])
            more = f" and {len(self.only) - _PATTERNS_NAMED} more" if self.only[_PATTERNS_NAMED:] else ""
            parts.append(f"only {named}{more}" if self.only else "no tool")
        return ", ".join(parts)

    @property
    def patterns(self) -> list[str] | None:
        """`only`, as it is stored."""
        return None if self.only is None else list(self.only)

    def allows(self, qualifier: str, tool: ToolFacts) -> bool:
        return self.names(qualifier, tool.name) and (tool.read_only or not self.read_only)

    def names(self, qualifier: str, tool: str) -> bool:
        """A pattern may spell the server's own name for the tool, or the short form that the one URL shows."""
        if self.only is None:
            return True
        spellings = {f"{qualifier}{SEPARATOR}{tool}", prefixed(qualifier, tool)}
        is_named = any(first_match(self.only, each) for each in spellings)
        return is_named and not any(excluded_by(self.only, each) for each in spellings)

    def reaches(self, qualifier: str) -> bool:
        """Whether a pattern could name any tool of this server."""
        if self.only is None:
            return True
        starts = {qualifier + SEPARATOR, short_qualifier(qualifier) + SEPARATOR}
        return not self._excludes_server(qualifier) and any(
            literal.startswith(start) or (star and start.startswith(literal))
            for literal, star, _ in (each.removeprefix("=").partition("*") for each in self.only)
            for start in starts
        )

    def has_whole_server(self, qualifier: str) -> bool:
        """Only then does the Session get the server's prompts and resources too."""
        if self.only is None:
            return True
        start = qualifier + SEPARATOR
        is_named = any(each.endswith("*") and matches(each, start) for each in self.only)
        return is_named and not self._excludes_server(qualifier)

    def _excludes_server(self, qualifier: str) -> bool:
        # A pattern that ends in * and matches the start of the server's names matches them all.
        return bool(excluded_by((each for each in self.only or () if each.endswith("*")), qualifier + SEPARATOR))


WIDE = Narrowing()
