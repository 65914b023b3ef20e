"""Puts rules, and changes to them, into words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from typing import Any

from formats.text import counted, quoted_line
from installations.models import Installation
from installations.rules.presets import preset_of
from policy.call_rules.rules import Approvers, Rule, Then, stored_rules

_TOOLS_NAMED = 10
_CHANGES_NAMED = 10


def describe_rule(rule: Rule) -> str:
    """Such as: deny push when args.force."""
    whom = "a maintainer" if rule.approvers is Approvers.MAINTAINERS else "the member"
    action = f"ask {whom} about" if rule.then is Then.ASK else rule.then
    when = f" when {quoted_line(' '.join(rule.when.split()), 300)}" if rule.when else ""
    return f"{action} {'every tool' if rule.tools == ('*',) else _some(list(rule.tools))}{when}"


def describe_rule_changes(before: Iterable[Mapping[str, Any]], after: Installation) -> str:
    """For the change log."""
    old, new = stored_rules(before), stored_rules(after.rules)
    changes = []
    for kind, old_start, old_end, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "replace" and old_end - old_start == end - start:
            changes += [_edit(at + 1, old[at - start + old_start], new[at]) for at in range(start, end)]
        elif kind != "equal":
            changes += [f"removed rule {at + 1} ({describe_rule(old[at])})" for at in range(old_start, old_end)]
            changes += [f"added rule {at + 1} ({describe_rule(new[at])})" for at in range(start, end)]
    if more := changes[_CHANGES_NAMED:]:
        changes[_CHANGES_NAMED:] = [counted(len(more), "more change")]
    preset = preset_of(after.rules)
    start_of_line = f'set the rules of {after} to "{preset.label}"' if preset else f"changed the rules of {after}"
    return f"{start_of_line}: {'; '.join(changes) or 'each means what it did'}"


def _edit(number: int, old: Rule, new: Rule) -> str:
    if (old.then, old.when, old.approvers) == (new.then, new.when, new.approvers):
        had, has = set(old.tools), set(new.tools)
        gained, lost = [each for each in new.tools if each not in had], [each for each in old.tools if each not in has]
        if edits := [f"{verb} {_some(names)}" for verb, names in (("gained", gained), ("lost", lost)) if names]:
            return f"rule {number} ({new.then}) {' and '.join(edits)}"
    return f"rule {number} is now ({describe_rule(new)}) and was ({describe_rule(old)})"


def _some(patterns: list[str]) -> str:
    more = f" and {len(patterns) - _TOOLS_NAMED:,} more" if len(patterns) > _TOOLS_NAMED else ""
    return ", ".join(quoted_line(each, 80) for each in patterns[:_TOOLS_NAMED]) + more
