"""Finds the rule that decides a call: the first that matches. With none, the call is allowed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from policy.call_rules.arguments import Unjudgeable, read_arguments
from policy.call_rules.facts import CallerFacts, ToolFacts
from policy.call_rules.rules import Approvers, Rule, Then
from policy.release_rules.patterns import first_match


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
    for number, rule in enumerate(rules, 1):
        try:
            if first_match(rule.tools, tool.name) and _holds(rule, tool, caller, arguments):
                return Ruling(rule.then, number, rule.approvers)
        except Unjudgeable as problem:
            return Ruling(Then.DENY, number, problem=str(problem))
    return Ruling(Then.ALLOW)


def decide_without_arguments(rules: Sequence[Rule], tool: ToolFacts, caller: CallerFacts) -> Ruling | None:
    """The ruling on every such call, whatever its arguments. None if it depends on them."""
    first_reader = next((n for n, rule in enumerate(rules) if _reads_arguments_of(rule, tool)), len(rules))
    ruling = decide(rules[:first_reader], tool, caller, b"")
    return ruling if ruling.number or first_reader == len(rules) else None


def reads_arguments(rule: Rule) -> bool:
    import cel

    return bool(rule.when) and "args" in cel.compile(rule.when).variables()


def _reads_arguments_of(rule: Rule, tool: ToolFacts) -> bool:
    return first_match(rule.tools, tool.name) is not None and reads_arguments(rule)


def _holds(rule: Rule, tool: ToolFacts, caller: CallerFacts, arguments: bytes) -> bool:
    if not rule.when:
        return True
    import cel

    seen = asdict(caller) | {"tool": {"name": tool.name, "read_only": tool.read_only, "destructive": tool.destructive}}
    try:
        holds = cel.evaluate(rule.when, seen | {"args": read_arguments(arguments) if reads_arguments(rule) else {}})
    except Unjudgeable:
        raise
    except Exception:
        raise Unjudgeable("the condition failed") from None
    if not isinstance(holds, bool):
        raise Unjudgeable("the condition gave neither true nor false")
    return holds
