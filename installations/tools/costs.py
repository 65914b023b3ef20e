"""How many tools a member's agent gets, and roughly how much of its context their definitions take."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from formats.text import counted
from installations.health.readiness import Readiness
from installations.models import Installation
from installations.tools.access import load_tool_access, shown_pins
from installations.tools.stored_lists import StoredLists
from installations.tools.versions import TOOL
from installations.users.access import closed_to
from policy.call_rules.facts import CallerFacts, ToolFacts
from policy.call_rules.narrowing import WIDE, Narrowing
from workspaces.models import User

SEARCH_ABOVE_TOOLS = 100
# Roughly what search_tools and call_tool take, with the names of a few dozen servers.
SEARCH_TOKENS = 500
# Each model counts in its own way. A pin spells a character outside ASCII with six, as befits its higher cost.
_CHARACTERS_A_TOKEN = 4


# Each tool that an account lists, with the characters of its definition.
_Sizes = list[tuple[ToolFacts, int]]


@dataclass(frozen=True, slots=True)
class ToolCost:
    tools: int = 0
    characters: int = 0

    @property
    def tokens(self) -> int:
        """To two figures, since it is an estimate."""
        tokens = self.characters // _CHARACTERS_A_TOKEN
        return round(tokens, min(2 - len(str(tokens)), 0))

    @property
    def suggests_search(self) -> bool:
        return self.tools > SEARCH_ABOVE_TOOLS

    def __str__(self) -> str:
        return f"{counted(self.tools, 'tool')}, about {counted(self.tokens, 'token')}" if self.tools else "no tools"


class ToolCosts:
    """Counts what a new Session of the member would list, for any number of Installations in a few queries.

    An Installation that can't be used counts as nothing, and no other member's account ever counts.
    """

    def __init__(self, installations: Iterable[Installation], member: User, narrowing: Narrowing = WIDE) -> None:
        self._narrowing = narrowing
        by_id = {each.pk: each for each in installations}
        self._member_id, self._readiness = member.pk, Readiness(by_id.values(), member_id=member.pk)
        own = [each.pk for each in self._readiness.accounts.values() if each.member_id in (None, member.pk)]
        self._stored = StoredLists(by_id.keys(), own, sizes=True)
        has_rules = any(each.rules for each in by_id.values())
        groups = member.groups.values_list("name", flat=True) if has_rules else ()
        self._caller = CallerFacts(member.username, tuple(groups))
        # The ids of those that the member may not use.
        self.closed = closed_to(member.pk, by_id.values())
        self._by_account: dict[int, _Sizes] = {}
        self._by_workspace: dict[tuple[int, int | None], ToolCost] = {}

    def of(self, installation: Installation, workspace_id: int | None = None) -> ToolCost:
        """The Workspace matters for a global Installation, whose Endpoint may be open to only some."""
        key = installation.pk, workspace_id
        if key not in self._by_workspace:
            listed, qualifier = self._listed(installation, workspace_id), installation.qualifier
            sizes = [size for tool, size in listed if self._narrowing.allows(qualifier, tool)]
            self._by_workspace[key] = ToolCost(len(sizes), sum(sizes))
        return self._by_workspace[key]

    def total(self, installations: Iterable[Installation], workspace_id: int) -> ToolCost:
        costs = [self.of(each, workspace_id) for each in installations]
        return ToolCost(sum(each.tools for each in costs), sum(each.characters for each in costs))

    def tools(self, installation: Installation, workspace_id: int) -> list[ToolFacts]:
        """Before any narrowing."""
        return [tool for tool, _ in self._listed(installation, workspace_id)]

    def _listed(self, installation: Installation, workspace_id: int | None) -> _Sizes:
        if installation.pk in self.closed:
            return []
        readiness, definition = self._readiness, installation.server.definition
        holder = readiness.key_holder(installation, definition, self._member_id)
        if readiness.obstacles(installation, None, workspace_id, self._member_id):
            if not readiness.may_go_without_account(installation, None, workspace_id, self._member_id):
                return []
        elif installation.is_personal and readiness.in_force(installation, definition).auth_type == "oauth":
            holder = self._member_id
        account = readiness.accounts.get((installation.pk, holder))
        if account is None or account.pinned_at is None:
            return []
        if account.pk not in self._by_account:
            policy = readiness.policies[definition.origin]
            access = load_tool_access(installation, account, definition.url, policy, self._stored)
            access = access.for_session(installation.qualifier, WIDE, self._caller)
            pins = shown_pins(installation, account, access, self._stored)
            self._by_account[account.pk] = [(access.facts.of(pin.name), pin.size) for pin in pins if pin.kind == TOOL]
        return self._by_account[account.pk]
