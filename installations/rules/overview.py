"""Joins an Installation's tools with all that decides their calls, for its pages."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from installations.models import Installation, ToolPin
from installations.rules.presets import Preset, preset_rules
from installations.rules.standings import Standing, Standings, exact_name, has_own_condition
from installations.rules.switches import with_approvers
from installations.tools.access import tool_limits
from installations.tools.pins import ListedTool
from policy.call_rules.facts import ToolFacts
from policy.call_rules.rules import Approvers, Then, stored_rules
from policy.release_rules.patterns import first_match


@dataclass(frozen=True)
class RuledTool:
    facts: ToolFacts
    # The approved version if there is one, and otherwise the newest.
    pin: ToolPin
    standing: Standing
    # "allowed_tools" or "endpoint", if that list leaves the tool out.
    left_out_by: str
    # "new", "changed" or "declined", if the version that the server offers is not approved.
    unapproved: str
    # Whether that keeps agents from calling the tool.
    is_held: bool

    @property
    def name(self) -> str:
        return self.facts.name

    @property
    def then(self) -> Then:
        return Then.DENY if self.left_out_by else self.standing.then

    @property
    def has_switch(self) -> bool:
        return not (self.left_out_by or self.standing.is_locked)

    @property
    def marked_as(self) -> str:
        """What the server says of the tool, as far as that counts."""
        if not self.facts.is_pinned:
            return "Not pinned"
        if not self.facts.destructive:
            return "Read-only" if self.facts.read_only else "Not destructive"
        if not self.pin.destructive:
            return "No longer marked safe"
        annotations = json.loads(self.pin.definition).get("annotations")
        hints = annotations if isinstance(annotations, dict) else {}
        if hints.get("destructiveHint") is True:
            return "Destructive"
        return "Not read-only" if hints.get("readOnlyHint") is False else "Not marked"


class RulesOverview:
    def __init__(self, installation: Installation, listed: list[ListedTool]) -> None:
        """`listed` is what `listed_tools` gives the viewer."""
        self.rules = stored_rules(installation.rules)
        self.standings, self.limits = Standings(self.rules), tool_limits(installation)
        versions = groupby((each for each in listed if each.pin.kind == ToolPin.Kind.TOOL), lambda each: each.pin.name)
        self.tools = {name: self._ruled(name, list(each)) for name, each in versions}

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(tool.then for tool in self.tools.values())
        return {then.value: found[then] for then in Then}

    @property
    def conditions(self) -> int:
        """How many rules have a hand-written condition."""
        return sum(map(has_own_condition, self.rules))

    @property
    def has_patterns(self) -> bool:
        """Whether a rule may name a later tool in some other way than by `*`."""
        return any(entry != "*" and exact_name(entry) is None for rule in self.rules for entry in rule.tools)

    @property
    def preset(self) -> Preset | None:
        """The preset that the switches are at, whoever is asked and whatever conditions there are."""
        switches = with_approvers([rule for rule in self.rules if not has_own_condition(rule)], Approvers.MEMBER)
        return next((each for each in Preset if list(stored_rules(preset_rules(each))) == switches), None)

    @property
    def read_only_count(self) -> int:
        """How many tools "Read-only" would leave."""
        return sum(tool.facts.read_only and not tool.left_out_by for tool in self.tools.values())

    @property
    def denies_every_tool(self) -> bool:
        tools = [tool for tool in self.tools.values() if not tool.left_out_by]
        return bool(tools) and all(tool.then is Then.DENY and not tool.standing.exceptions for tool in tools)

    def _ruled(self, name: str, versions: list[ListedTool]) -> RuledTool:
        approved = [each.pin for each in versions if each.state == "approved"]
        approved = approved or [each.approved for each in versions if each.approved]
        # As in the Gateway, a version on offer that nobody approved can only count against the tool.
        offered = [each for each in versions if each.state != "approved" and (each.is_current or not approved)]
        counted = [*approved, *(each.pin for each in offered)]
        facts = ToolFacts(name)
        if approved:
            read_only, destructive = all(pin.read_only for pin in counted), any(pin.destructive for pin in counted)
            facts = ToolFacts(name, is_pinned=True, read_only=read_only, destructive=destructive)
        lists = {"allowed_tools": self.limits.allowed, "endpoint": self.limits.lent}
        left_out_by = (owner for owner, each in lists.items() if each is not None and not first_match(each, name))
        unapproved = offered[-1].state if offered else ""
        return RuledTool(
            facts,
            approved[-1] if approved else versions[-1].pin,
            self.standings.of(facts),
            next(left_out_by, ""),
            unapproved,
            is_held=unapproved == "declined" or (bool(unapproved) and self.limits.blocks_drift),
        )
