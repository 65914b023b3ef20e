"""A Session's narrowing: the part of its member's tools that it was started with."""

from __future__ import annotations

from dataclasses import dataclass

from formats.tool_names import SEPARATOR, prefixed, short_qualifier
from policy.call_rules.facts import ToolFacts
from policy.release_rules.patterns import excluded_by, first_match, matches


@dataclass(frozen=True, slots=True)
class Narrowing:
    # Patterns over `<qualifier>__<tool>`. None is every tool.
    only: tuple[str, ...] | None = None
    read_only: bool = False

    def __bool__(self) -> bool:
        return self.read_only or self.only is not None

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
        return not excluded_by(self.only, qualifier + SEPARATOR) and any(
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
        return is_named and not excluded_by(self.only, start)
