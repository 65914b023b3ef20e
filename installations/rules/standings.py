"""What a list of rules says of each tool, before any call is known. It reads no database."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from installations.rules.presets import Preset, preset_rules
from policy.call_rules.conditions.compiled import compiled
from policy.call_rules.conditions.syntax import BadCondition
from policy.call_rules.deciding import decide, names_tool
from policy.call_rules.facts import CallerFacts, ToolFacts
from policy.call_rules.rules import Approvers, Rule, Then, stored_rules

_PRESET_RULES = {(rule.tools, rule.when, rule.then) for each in Preset for rule in stored_rules(preset_rules(each))}


@dataclass(frozen=True, slots=True)
class Standing:
    """What a tool's calls get when no condition on the call or its caller holds. Rules are numbered from 1."""

    then: Then = Then.ALLOW
    approvers: Approvers = Approvers.MEMBER
    # The rule that says so. Zero if none does.
    number: int = 0
    # Whether that rule has a hand-written condition, which a switch may not go round.
    is_locked: bool = False
    # The earlier rules with hand-written conditions that name the tool.
    conditions: tuple[int, ...] = ()
    # Those of them that may hold for some of its calls.
    exceptions: tuple[int, ...] = ()
    # The later rules with hand-written conditions that name the tool, which its calls never get to.
    unreached: tuple[int, ...] = ()


def is_preset_rule(rule: Rule) -> bool:
    return bool(rule.when) and (rule.tools, rule.when, rule.then) in _PRESET_RULES


def has_own_condition(rule: Rule) -> bool:
    return bool(rule.when) and not is_preset_rule(rule)


def exact_name(entry: str) -> str | None:
    """The one tool that an entry of a rule names. None for a pattern or an exclusion."""
    if entry.startswith("="):
        return entry[1:]
    return None if entry.startswith("!") or "*" in entry else entry


class Standings:
    """Indexes the rules' exact names, since switches can put thousands there."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        # None among them stands for patterns and exclusions.
        self._names = [{exact_name(entry) for entry in rule.tools} for rule in rules]
        self._reads_the_call = [bool(rule.when) and _reads_the_call(rule.when) for rule in rules]

    def naming(self, name: str) -> list[int]:
        """The numbers of the rules whose tools include this one."""
        tool = ToolFacts(name, is_pinned=True)
        return [
            number
            for number, (rule, names) in enumerate(zip(self.rules, self._names, strict=True), 1)
            if (names_tool(rule, tool) if None in names else name in names)
        ]

    def of(self, tool: ToolFacts) -> Standing:
        naming, found = self.naming(tool.name), Standing()
        for number in naming:
            if then := self._always(number, tool):
                rule = self.rules[number - 1]
                found = Standing(then, rule.approvers, number, has_own_condition(rule))
                break
        written = [number for number in naming if has_own_condition(self.rules[number - 1])]
        end = found.number or len(self.rules) + 1
        return replace(
            found,
            conditions=tuple(number for number in written if number < end),
            exceptions=tuple(number for number in written if number < end and self._reads_the_call[number - 1]),
            unreached=tuple(number for number in written if number > end),
        )

    def of_later_tool(self, *, read_only: bool) -> Standing:
        """For a tool that no rule names but by `*`."""
        return self.of(ToolFacts("\n", is_pinned=True, read_only=read_only, destructive=not read_only))

    def _always(self, number: int, tool: ToolFacts) -> Then | None:
        """What a rule that names the tool does with every call of it. None if it lets some or all go by."""
        rule = self.rules[number - 1]
        if self._reads_the_call[number - 1]:
            return None
        if is_preset_rule(rule):
            return None if tool.read_only else rule.then
        if not rule.when:
            return rule.then
        ruling = decide([replace(rule, tools=("*",))], replace(tool, is_pinned=True), CallerFacts(), b"")
        return ruling.then if ruling.number else None


def _reads_the_call(condition: str) -> bool:
    try:
        return bool(compiled(condition).variables - {"tool"})
    except BadCondition:
        # A stored condition that is no longer valid denies every call that gets to it.
        return False
