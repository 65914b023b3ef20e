"""Finds the rule that decides a call: the first that matches. With none, the call is allowed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from policy.call_rules.arguments import Unjudgeable, folded, read_arguments
from policy.call_rules.conditions.compiled import Condition, compiled
from policy.call_rules.conditions.cost import MAX_COST
from policy.call_rules.conditions.syntax import BadCondition
from policy.call_rules.facts import CallerFacts, ToolFacts
from policy.call_rules.rules import Approvers, Rule, Then, strictness_of
from policy.call_rules.schemas import check_against_schema
from policy.release_rules.patterns import excluded_by, matches


@dataclass(frozen=True, slots=True)
class Ruling:
    then: Then
    # The deciding rule's place in the list, from 1. Zero if none matched.
    number: int = 0
    approvers: Approvers = Approvers.MEMBER
    # Set if the call is denied because that rule's condition could not be judged: why, as a clause.
    problem: str = ""


def decide(rules: Sequence[Rule], tool: ToolFacts, caller: CallerFacts, arguments: bytes) -> Ruling:
    """`arguments` is JSON text, which is read only if a condition needs it."""
    ruling = _Call(tool, caller, arguments).ruling(rules)
    assert ruling
    return ruling


def decide_without_arguments(rules: Sequence[Rule], tool: ToolFacts, caller: CallerFacts) -> Ruling | None:
    """The ruling on every such call, whatever its arguments. None if it depends on them."""
    return _Call(tool, caller, None).ruling(rules)


def reads_arguments(rule: Rule) -> bool:
    try:
        return bool(rule.when and _condition(rule).reads)
    except Unjudgeable:
        return False


def names_tool(rule: Rule, tool: ToolFacts) -> bool:
    return _names(rule, tool.name, ignore_case=False) or (
        not tool.is_pinned and _names(rule, tool.name, ignore_case=True)
    )


class _Call:
    def __init__(self, tool: ToolFacts, caller: CallerFacts, text: bytes | None) -> None:
        self._tool, self._caller, self._text = tool, caller, text
        self._arguments: dict[str, Any] | None = None
        self._doubts: dict[str, str] = {}
        self._cost = 0.0

    def ruling(self, rules: Sequence[Rule]) -> Ruling | None:
        exact = self._first_match(rules, ignore_case=False)
        if self._tool.is_pinned or (exact and exact.then is Then.DENY):
            return exact
        # A lenient server runs `Delete` as `delete`, so the stricter of the two readings counts.
        lenient = self._first_match(rules, ignore_case=True)
        return max(exact, lenient, key=strictness_of) if exact and lenient else None

    def _first_match(self, rules: Sequence[Rule], *, ignore_case: bool) -> Ruling | None:
        for number, rule in enumerate(rules, 1):
            if not _names(rule, self._tool.name, ignore_case=ignore_case):
                continue
            if self._text is None and reads_arguments(rule):
                return None
            tool = replace(self._tool, name=folded(self._tool.name)) if ignore_case else self._tool
            try:
                if not rule.when or self._holds(_condition(rule), tool):
                    return Ruling(rule.then, number, rule.approvers)
            except Unjudgeable as problem:
                return Ruling(Then.DENY, number, problem=str(problem))
        return Ruling(Then.ALLOW)

    def _holds(self, condition: Condition, tool: ToolFacts) -> bool:
        values: dict[str, Any] = {
            "tool": {"name": tool.name, "read_only": tool.read_only, "destructive": tool.destructive},
            "member": self._caller.member,
            "groups": list(self._caller.groups),
            "repo": self._caller.repo,
        }
        if condition.reads:
            values["args"] = condition.reads.part_of(self._checked_arguments(), self._doubts)
        self._cost += condition.cost(values)
        if self._cost > MAX_COST:
            raise Unjudgeable("its condition would take too long on values this large")
        return condition.holds(values)

    def _checked_arguments(self) -> dict[str, Any]:
        if self._arguments is None:
            arguments = read_arguments(self._text or b"")
            for definition in self._tool.definitions:
                self._doubts |= check_against_schema(arguments, definition)
            self._arguments = arguments
        return self._arguments


def _condition(rule: Rule) -> Condition:
    try:
        return compiled(rule.when)
    except BadCondition:
        # It was saved by a release that accepted more, or straight into the database.
        raise Unjudgeable("its condition is not valid, and must be saved again") from None


def _names(rule: Rule, name: str, *, ignore_case: bool) -> bool:
    """Another case of a name never gets into a rule that allows, nor out of one that asks or denies."""
    if rule.then is Then.ALLOW:
        return _Patterns.of(rule.tools, False).names(name) and not excluded_by(rule.tools, name)
    return _Patterns.of(rule.tools, ignore_case).names(folded(name) if ignore_case else name)


@dataclass(frozen=True, slots=True)
class _Patterns:
    """A rule's patterns, with whole names in a set: the tools page writes rules that list hundreds."""

    whole: frozenset[str]
    globs: tuple[str, ...]
    excluded: tuple[str, ...]

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(entries: tuple[str, ...], ignore_case: bool) -> _Patterns:
        entries = tuple(map(folded, entries)) if ignore_case else entries
        listed = [each for each in entries if not each.startswith("!")]
        return _Patterns(
            frozenset(each.removeprefix("=") for each in listed if each.startswith("=") or "*" not in each),
            tuple(each for each in listed if "*" in each and not each.startswith("=")),
            tuple(each[1:] for each in entries if each.startswith("!")),
        )

    def names(self, name: str) -> bool:
        is_listed = name in self.whole or any(matches(each, name) for each in self.globs)
        return is_listed and not any(matches(each, name) for each in self.excluded)
