"""The presets. Each is an ordinary list of rules over every tool, so it covers tools that come later too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import models

from policy.call_rules.rules import Then, stored_rules
from policy.editing.validators import one_of

_CHANGES_THINGS = "!tool.read_only"


class Preset(models.TextChoices):
    EVERYTHING = "everything", "Everything"
    READ_ONLY = "read-only", "Read-only"
    ASK = "ask", "Ask before anything that changes things"


def clean_preset(text: str) -> Preset:
    return Preset(one_of(*Preset.values)(text.strip().lower().replace("_", "-"), "preset"))


def preset_rules(preset: str) -> list[dict[str, Any]]:
    then = {Preset.READ_ONLY: Then.DENY, Preset.ASK: Then.ASK}.get(clean_preset(preset))
    return [{"tools": ["*"], "when": _CHANGES_THINGS, "then": then.value}] if then else []


def preset_of(rules: Sequence[Mapping[str, Any]]) -> Preset | None:
    return next((each for each in Preset if stored_rules(preset_rules(each)) == stored_rules(rules)), None)


def preset_within(rules: Sequence[Mapping[str, Any]]) -> Preset:
    """The preset that these rules build on, whatever exceptions they make."""
    presets = {rule: each for each in Preset for rule in stored_rules(preset_rules(each))}
    return next((presets[rule] for rule in stored_rules(rules) if rule in presets), Preset.EVERYTHING)


def narrowed_by_preset(rules: Sequence[dict[str, Any]], preset: str) -> list[dict[str, Any]]:
    """Rules that give each call the stricter of what these rules and the preset would."""
    added = preset_rules(preset)
    if not added or preset_of(rules) is clean_preset(preset):
        return list(rules)
    if clean_preset(preset) is Preset.READ_ONLY:
        return [*added, *rules]
    # Asking first would turn a denial into a question, so it goes before each rule that allows, and last.
    narrowed = []
    for given, rule in zip(rules, stored_rules(rules), strict=True):
        if rule.then is Then.ALLOW:
            # The line break ends any comment in the condition.
            when = f"{_CHANGES_THINGS} && ({rule.when}\n)" if rule.when else _CHANGES_THINGS
            narrowed.append({"tools": list(rule.tools), "when": when, "then": Then.ASK.value})
        narrowed.append(given)
    return narrowed + added
