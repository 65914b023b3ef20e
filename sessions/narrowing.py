"""Checks the narrowing that a Session is to start with, and tells what it leaves of the Session's servers."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from formats.tool_names import SEPARATOR, prefixed
from installations.models import Installation
from installations.scoping.places import Place, installations_by_place
from installations.tools.costs import ToolCosts
from policy.call_rules.narrowing import Narrowing
from policy.release_rules.patterns import clean_session_patterns, unmatched
from workspaces.models import User


def clean_narrowing(narrowing: Narrowing, place: Place) -> Narrowing:
    if narrowing.only is None:
        return narrowing
    qualifiers = [each.qualifier for each in installations_by_place([place], "")[place]]
    return replace(narrowing, only=tuple(clean_session_patterns(narrowing.only, qualifiers)))


class NarrowedServers:
    """What a narrowing leaves a member of some servers, going by their pinned tools."""

    def __init__(
        self, narrowing: Narrowing, installations: Collection[Installation], member: User, workspace_id: int
    ) -> None:
        self._narrowing, costs = narrowing, ToolCosts(installations, member)
        # Empty for a server that the Hub has no list of, or that can't be used yet.
        self._tools = {each.qualifier: costs.tools(each, workspace_id) for each in installations}

    def is_of_use(self, qualifier: str) -> bool:
        """True in doubt. A whole server may be of use for its prompts and resources."""
        return self._narrowing.has_whole_server(qualifier) or self._may_have_a_tool(qualifier)

    def warnings(self) -> Iterator[str]:
        narrowing = self._narrowing
        unlisted = [qualifier for qualifier, tools in self._tools.items() if not tools]
        judged = [
            pattern
            for pattern in narrowing.only or ()
            if not any(map(Narrowing((pattern.removeprefix("!"),)).reaches, unlisted))
        ]
        names = {
            spelling
            for qualifier, tools in self._tools.items()
            for tool in tools
            for spelling in (f"{qualifier}{SEPARATOR}{tool.name}", prefixed(qualifier, tool.name))
        }
        for pattern in unmatched(judged, names):
            yield f"The pattern {pattern.sentence()}"
        if (self._tools or narrowing.only is not None) and not any(map(self._may_have_a_tool, self._tools)):
            why = ": no server marks any of those left as read-only" if self._names_a_tool() else ""
            yield f"This Session's narrowing leaves it no tool{why}."

    def _may_have_a_tool(self, qualifier: str) -> bool:
        if not (tools := self._tools[qualifier]):
            return self._narrowing.reaches(qualifier)
        return any(self._narrowing.allows(qualifier, tool) for tool in tools)

    def _names_a_tool(self) -> bool:
        return any(self._narrowing.names(each, tool.name) for each, tools in self._tools.items() for tool in tools)
