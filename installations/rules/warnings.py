"""Warns of rules that are valid, but that will not do what their author meant."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

from installations.models import Installation, ToolPin
from installations.tools.allow_lists import tool_names
from policy.call_rules.arguments import quoted_key
from policy.call_rules.conditions.compiled import compiled
from policy.call_rules.deciding import names_tool, reads_arguments
from policy.call_rules.facts import ToolFacts
from policy.call_rules.group_names import groups_read_by
from policy.call_rules.rules import Rule, stored_rules
from policy.call_rules.schemas import argument_names
from policy.release_rules.patterns import nearest_name, unmatched
from workspaces.models import Group, User
from workspaces.permissions import Action, Permissions

MAX_WARNINGS = 20


def rule_warnings(installations: Collection[Installation], *, viewer: User | None = None) -> dict[int, list[str]]:
    """By Installation, sentences that each start with a rule's number. A viewer must maintain it to get any."""
    found: dict[int, list[str]] = {each.pk: [] for each in installations}
    ruled = [each for each in installations if each.rules]
    if ruled and viewer:
        permissions = Permissions.of(viewer)
        ruled = [each for each in ruled if permissions.may(Action.MANAGE_INSTALLATIONS, each.workspace_id)]
    rules = {each.pk: stored_rules(each.rules) for each in ruled}
    names = tool_names(ruled)
    arguments = _arguments_by_tool([pk for pk in rules if any(map(reads_arguments, rules[pk]))])
    names_groups = any(groups_read_by(rule.when).names for each in rules.values() for rule in each)
    groups = set(Group.objects.values_list("name", flat=True)) if names_groups else set()
    for pk in rules:
        found[pk] = list(islice(_warnings(rules[pk], names[pk], arguments[pk], groups), MAX_WARNINGS))
    return found


def _warnings(
    rules: Sequence[Rule], names: set[str], arguments: Mapping[str, set[str]], groups: set[str]
) -> Iterator[str]:
    for index, rule in enumerate(rules):
        # Until the tools have been listed, no pattern is known to be wrong.
        sentences = [each.sentence() for each in unmatched(rule.tools, names)] if names else []
        if earlier := _rules_in_the_way(rule, rules[:index]):
            which = f"rule {earlier[0]} decides" if len(earlier) == 1 else f"rules {', '.join(earlier)} decide"
            sentences.append(f"It is never reached, because {which} all its calls first.")
        if reads_arguments(rule):
            sentences += _missing_arguments(rule, arguments)
        sentences += _missing_groups(rule, groups)
        yield from (f"Rule {index + 1}: {sentence}" for sentence in sentences)


def _rules_in_the_way(rule: Rule, earlier: Sequence[Rule]) -> list[str]:
    """The numbers of the earlier rules that together take all its calls. Empty if any call gets past them."""
    takers = [(number, each) for number, each in enumerate(earlier, 1) if each.when in ("", rule.when)]
    open_ended = [(number, each) for number, each in takers if _exclusions(each) <= _exclusions(rule)]
    numbers = set()
    for pattern in set(rule.tools) - _exclusions(rule):
        # One pattern takes all that another does if it matches that one's text, stars included.
        tool = ToolFacts(pattern.removeprefix("="), is_pinned=True)
        candidates = open_ended if "*" in pattern and not pattern.startswith("=") else takers
        if not (number := next((number for number, each in candidates if names_tool(each, tool)), 0)):
            return []
        numbers.add(number)
    return list(map(str, sorted(numbers)))


def _exclusions(rule: Rule) -> set[str]:
    return {each for each in rule.tools if each.startswith("!")}


def _missing_arguments(rule: Rule, arguments: Mapping[str, set[str]]) -> Iterator[str]:
    matched = [names for tool, names in arguments.items() if names_tool(rule, ToolFacts(tool, is_pinned=True))]
    known = set().union(*matched)
    for name in sorted(set(compiled(rule.when).reads.named.values()) - known) if matched else ():
        hint = f" The nearest is {quoted_key(nearest)}." if (nearest := nearest_name(name, known)) else ""
        yield f"None of its tools has the argument {quoted_key(name)}.{hint}"


def _missing_groups(rule: Rule, groups: set[str]) -> Iterator[str]:
    for name in sorted(groups_read_by(rule.when).names - groups):
        other = next((each for each in groups if each.casefold() == name.casefold()), None)
        hint = f" Case matters here: write {quoted_key(other)}." if other else ""
        yield f"There is no group {quoted_key(name)}, so nobody is in it.{hint}"


def _arguments_by_tool(installation_ids: Collection[int]) -> dict[int, dict[str, set[str]]]:
    found: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    pins = ToolPin.objects.filter(installation__in=installation_ids, kind=ToolPin.Kind.TOOL)
    for pk, name, definition in pins.values_list("installation", "name", "definition").iterator():
        found[pk][name] |= argument_names(definition)
    return found
