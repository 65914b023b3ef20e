"""Checks an Installation's rules before they are stored."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from formats.refusal import Problem, Refusal
from formats.text import quoted_line
from installations.models import Installation
from installations.tools.allow_lists import tool_names
from policy.call_rules.conditions.compiled import compiled
from policy.call_rules.conditions.syntax import BadCondition
from policy.call_rules.rules import MAX_RULES, Approvers, Then
from policy.release_rules.patterns import clean_patterns

MAX_PATTERNS_IN_ALL = 6000
# Each is tried on every tool of a list, where a whole name is looked up.
MAX_WILDCARDS_IN_ALL = 500
MAX_CONDITION_CHARACTERS_IN_ALL = 20_000
MAX_REGEX_SIZE_IN_ALL = 5000
# In nanoseconds, for the conditions that don't read `args`. They too are run on every tool of a list.
MAX_LISTING_COST = 2_000_000
_FIELDS = ("tools", "when", "then", "approvers")
_MAX_PROBLEMS = 20


def clean_rules(installation: Installation, rules: object) -> list[dict[str, Any]]:
    """Adds no defaults, so that what was given is what is shown. The stored list is not checked again."""
    if rules == installation.rules:
        return list(installation.rules)
    if not isinstance(rules, list):
        raise Refusal("The rules must be a list.", field="rules")
    if len(rules) > MAX_RULES:
        raise Refusal(f"An Installation may have at most {MAX_RULES} rules.", field="rules", code="too_large")
    _refuse(_in_rule(index, each) for index, rule in enumerate(rules) for each in _problems_of_shape(rule))
    _refuse_too_much_text(rules)

    known = tool_names([installation])[installation.pk] if installation.pk else set()
    cleaned, problems, regex_size = [], [], 0
    for index, rule in enumerate(rules):
        try:
            cleaned.append(rule | {"tools": _clean_tools(installation, rule["tools"], known)})
        except Refusal as refusal:
            problems += [_in_rule(index, each) for each in refusal.details]
        try:
            if when := _condition_of(rule):
                regex_size += compiled(when).regex_size
        except BadCondition as bad:
            problems.append(_in_rule(index, Problem(bad.with_position(when), ("when",))))
        if regex_size > MAX_REGEX_SIZE_IN_ALL:
            sentence = f"Together, the rules' regular expressions may be at most {MAX_REGEX_SIZE_IN_ALL:,} long."
            raise Refusal(sentence, field="rules", code="too_large")
    _refuse(problems)
    _refuse_slow_listing(cleaned)
    return cleaned


def _refuse(problems: Iterable[Problem]) -> None:
    if found := list(problems)[:_MAX_PROBLEMS]:
        raise Refusal(*found, field="rules")


def _in_rule(index: int, problem: Problem) -> Problem:
    return replace(problem, path=("rules", index, *problem.path)).labelled(f"Rule {index + 1}")


def _problems_of_shape(rule: object) -> Iterator[Problem]:
    if not isinstance(rule, dict):
        yield Problem('A rule must be an object, such as {"tools": ["delete_*"], "then": "deny"}.')
        return
    for name in [quoted_line(str(key), 40) for key in rule if key not in _FIELDS][:_MAX_PROBLEMS]:
        yield Problem(f"There is no field {name}. A rule has: {', '.join(_FIELDS)}.", (name,), "unknown_field")
    yield from (Problem.about((name,), "is missing.", "missing") for name in ("tools", "then") if name not in rule)
    if not (isinstance(tools := rule.get("tools", []), list) and all(isinstance(each, str) for each in tools)):
        yield Problem.about(("tools",), 'must be a list of patterns, such as ["delete_*"].')
    if not isinstance(rule.get("when"), str | None):
        yield Problem.about(("when",), "must be a condition, as a string.")
    if rule.get("then", Then.ALLOW) not in list(Then):
        yield Problem.about(("then",), f"must be one of: {', '.join(Then)}.")
    if rule.get("approvers") not in [None, *Approvers]:
        yield Problem.about(("approvers",), f"must be one of: {', '.join(Approvers)}.")


def _condition_of(rule: dict[str, Any]) -> str:
    when = rule.get("when") or ""
    return when if when.strip() else ""


def _refuse_too_much_text(rules: list[dict[str, Any]]) -> None:
    patterns = [pattern for rule in rules for pattern in rule["tools"]]
    wildcards = sum("*" in each or "!" in each for each in patterns if not each.startswith("="))
    for count, most, what in (
        (len(patterns), MAX_PATTERNS_IN_ALL, "patterns"),
        (wildcards, MAX_WILDCARDS_IN_ALL, "patterns with * or !"),
        (sum(len(_condition_of(rule)) for rule in rules), MAX_CONDITION_CHARACTERS_IN_ALL, "characters of conditions"),
    ):
        if count > most:
            raise Refusal(f"Together, the rules may have at most {most:,} {what}.", field="rules", code="too_large")


def _clean_tools(installation: Installation, patterns: list[str], known: Collection[str]) -> list[str]:
    # A stored list may name a tool that has gone since, which must block no other change.
    if any(patterns == rule["tools"] for rule in installation.rules):
        return patterns
    if cleaned := clean_patterns(patterns, "tools", known=known, qualifier=installation.qualifier):
        return cleaned
    raise Refusal("tools is empty: name a tool, or write * for all.", field="tools")


def _refuse_slow_listing(rules: list[dict[str, Any]]) -> None:
    cost = 0.0
    for index, rule in enumerate(rules):
        if (when := _condition_of(rule)) and not compiled(when).reads:
            cost += compiled(when).modest_cost
        if cost > MAX_LISTING_COST:
            sentence = "With this condition, those that don't read args would take too long for each tool of a list."
            raise Refusal(_in_rule(index, Problem(sentence, ("when",), "too_large")), field="rules")
