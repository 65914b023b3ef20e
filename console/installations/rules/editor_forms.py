"""The rules editor's forms. Until they are saved, the rules live only in the page, and each button sends them all."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from django import forms
from django.http import QueryDict

from console.common.forms import LITERAL
from console.installations.rules.switch_forms import APPROVER_CHOICES, THEN_CHOICES
from formats.refusal import Refusal
from installations.rules.standings import is_preset_rule
from installations.rules.switches import entry_for
from policy.call_rules.conditions.compiled import compiled
from policy.call_rules.conditions.syntax import BadCondition
from policy.call_rules.rules import MAX_RULES, Approvers, Rule, Then

_GROWING = LITERAL | {"class": "mono growing"}


class RuleForm(forms.Form):
    """Shows one rule, and its problems. `clean_rules` does the checking."""

    tools = forms.CharField(required=False, widget=forms.Textarea(_GROWING | {"rows": 2, "placeholder": "delete_*"}))
    pick = forms.CharField(
        label="Add a tool",
        required=False,
        widget=forms.TextInput(LITERAL | {"list": "tool-names", "placeholder": "Pick from the server's list"}),
    )
    when = forms.CharField(label="Condition (optional)", required=False, widget=forms.Textarea(_GROWING | {"rows": 2}))
    then = forms.ChoiceField(choices=THEN_CHOICES)
    approvers = forms.ChoiceField(label="Who is asked", choices=APPROVER_CHOICES)

    def __init__(self, index: int, rule: Rule) -> None:
        values = {"tools": "\n".join(rule.tools), "when": rule.when, "then": rule.then, "approvers": rule.approvers}
        super().__init__({f"{index}-{name}": value for name, value in values.items()}, prefix=str(index))
        self.index, self.rule = index, rule

    def marked_condition(self) -> tuple[str, str, str] | None:
        """If the condition was refused: its text before the mistake, the character there, and the rest."""
        when = self.rule.when
        try:
            if "when" in self.errors:
                compiled(when)
        except BadCondition as bad:
            return when[: bad.at], when[bad.at : bad.at + 1].strip() or " ", when[bad.at + 1 :]
        return None


def posted_rules(data: QueryDict) -> list[Rule]:
    """As they were typed, and not yet checked."""
    if f"{MAX_RULES}-then" in data:
        raise Refusal(f"An Installation may have at most {MAX_RULES} rules.", code="too_large")
    return [_posted_rule(data, index) for index in range(MAX_RULES) if f"{index}-then" in data]


def _posted_rule(data: QueryDict, index: int) -> Rule:
    typed: dict[str, Any] = {name: data.get(f"{index}-{name}", "") for name in RuleForm.base_fields}
    if typed["then"] not in list(Then) or typed["approvers"] not in ["", *Approvers]:
        raise Refusal(f"Rule {index + 1} must allow, ask or deny, and can ask only the member or maintainers.")
    picked = typed["pick"].strip()
    lines = [*typed["tools"].split("\n"), entry_for(picked) if picked and "*" not in picked else picked]
    then, when = Then(typed["then"]), typed["when"].replace("\r\n", "\n")
    rule = Rule(tuple(dict.fromkeys(filter(None, map(str.strip, lines)))), then, when if when.strip() else "")
    return replace(rule, approvers=Approvers(typed["approvers"])) if then is Then.ASK and typed["approvers"] else rule


def rearranged(rules: list[Rule], data: QueryDict) -> tuple[list[Rule], int | None]:
    """The rules after the button that adds, removes or moves one, and the index of the rule to go on at."""
    if "add" in data and len(rules) < MAX_RULES:
        # After a rule for all tools, the new one would not be reached.
        is_last_resort = bool(rules) and (
            is_preset_rule(rules[-1]) or (rules[-1].tools, rules[-1].when) == (("*",), "")
        )
        at = len(rules) - is_last_resort
        return [*rules[:at], Rule((), Then.DENY), *rules[at:]], at
    for index, rule in enumerate(rules):
        others = rules[:index] + rules[index + 1 :]
        if data.get("remove") == str(index):
            return others, min(index, len(others) - 1)
        for button, to in (("up", max(0, index - 1)), ("down", min(len(others), index + 1))):
            if data.get(button) == str(index):
                return [*others[:to], rule, *others[to:]], to
    return rules, None
