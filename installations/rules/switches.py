"""Turns the tools page's switches and presets into ordinary rules. Hand-written conditions stay."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from formats.refusal import Refusal
from formats.text import quoted_line
from installations.rules.standings import Standing, Standings, exact_name, has_own_condition
from policy.call_rules.facts import ToolFacts
from policy.call_rules.rules import Approvers, Rule, Then, strictness_of
from policy.release_rules.patterns import MAX_PATTERNS

_PLAIN_NAME = re.compile(r"[A-Za-z0-9]+([_.-][A-Za-z0-9]+)*")
_MAX_PROBLEMS = 10


def with_switches(rules: Sequence[Rule], chosen: Mapping[ToolFacts, Then], approvers: Approvers) -> list[Rule]:
    """Rules under which each of these tools gets what was chosen, and every other call gets what it got.

    A tool's name goes after each condition that its calls meet now, and before any other rule that names it.
    """
    current = Standings(rules)
    before = {tool: current.of(tool) for tool in chosen}
    chosen = {tool: then for tool, then in chosen.items() if then is not before[tool].then}
    wanted = {then: Rule((), then, approvers=approvers if then is Then.ASK else Approvers.MEMBER) for then in Then}
    obstacles = (_obstacle(rules, tool.name, before[tool], wanted[then]) for tool, then in chosen.items())
    if problems := [each for each in obstacles if each]:
        raise Refusal(*problems[:_MAX_PROBLEMS])

    names = {tool.name for tool in chosen}
    rest = Standings([_without(rule, names) for rule in rules])
    lists = [number for number, rule in enumerate(rest.rules, 1) if _is_a_list_of_names(rule)]
    # By a rule's number: the entries to add to it, and those for new rules in front of it.
    added: dict[int, list[str]] = defaultdict(list)
    inserted: dict[int, dict[Then, list[str]]] = defaultdict(lambda: defaultdict(list))
    for tool, then in chosen.items():
        left, strictness = rest.of(tool), strictness_of(wanted[then])
        if strictness_of(left) == strictness and left.conditions == before[tool].conditions and not left.is_locked:
            continue
        after = max(before[tool].conditions, default=0)
        ahead_of = next((number for number in rest.naming(tool.name) if number > after), len(rules) + 1)
        for number in lists:
            rule = rest.rules[number - 1]
            has_room = len(rule.tools) + len(added[number]) < MAX_PATTERNS
            if after < number < ahead_of and strictness_of(rule) == strictness and has_room:
                added[number].append(entry_for(tool.name))
                break
        else:
            inserted[ahead_of][then].append(entry_for(tool.name))

    result = []
    for number in range(1, len(rules) + 2):
        for then, entries in inserted[number].items():
            starts = range(0, len(entries), MAX_PATTERNS)
            result += [replace(wanted[then], tools=tuple(entries[at : at + MAX_PATTERNS])) for at in starts]
        result += [replace(rule, tools=(*rule.tools, *added[number])) for rule in rest.rules[number - 1 : number]]
    return [rule for rule in result if not all(entry.startswith("!") for entry in rule.tools)]


def with_every_switch_reset(rules: Sequence[Rule], then_all: Sequence[Rule]) -> list[Rule]:
    """The rules that have hand-written conditions, with a preset's or another rule for all tools.

    That goes last. But one that denies goes before any condition that would let a call through.
    """
    kept = list(filter(has_own_condition, rules))
    denies = any(rule.then is Then.DENY for rule in then_all)
    place = next((index for index, rule in enumerate(kept) if denies and rule.then is not Then.DENY), len(kept))
    return [*kept[:place], *then_all, *kept[place:]]


def with_approvers(rules: Sequence[Rule], approvers: Approvers) -> list[Rule]:
    return [replace(rule, approvers=approvers) if _is_an_ask_switch(rule) else rule for rule in rules]


def switches_approvers(rules: Sequence[Rule]) -> Approvers | None:
    """Who is asked where a switch says Ask. None if the rules differ."""
    found = {rule.approvers for rule in rules if _is_an_ask_switch(rule)} or {Approvers.MEMBER}
    return found.pop() if len(found) == 1 else None


def _obstacle(rules: Sequence[Rule], name: str, standing: Standing, wanted: Rule) -> str:
    shown = quoted_line(name)
    if standing.is_locked:
        return f"The condition of rule {standing.number} decides every call of {shown}: change that rule instead."
    if name != name.rstrip():
        return f"No rule can name “{shown}” exactly, since it ends in a space: write a rule with a pattern."
    stricter = [number for number in standing.unreached if strictness_of(rules[number - 1]) > strictness_of(wanted)]
    if stricter and strictness_of(wanted) < strictness_of(standing):
        return (
            f"Calls of {shown} would go round the condition of rule {stricter[0]}, which stands after "
            f"rule {standing.number}. Move it up or remove it first."
        )
    return ""


def _is_an_ask_switch(rule: Rule) -> bool:
    return rule.then is Then.ASK and not has_own_condition(rule)


def _is_a_list_of_names(rule: Rule) -> bool:
    return not rule.when and all(exact_name(entry) is not None for entry in rule.tools)


def _without(rule: Rule, names: Collection[str]) -> Rule:
    if rule.when:
        return rule
    return replace(rule, tools=tuple(entry for entry in rule.tools if exact_name(entry) not in names))


def entry_for(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else f"={name}"
