"""The tools page's forms: a switch for each tool on show, and the buttons that set many at once."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from django import forms

from core.edit_forms import EditForm
from formats.refusal import Conflict
from formats.text import counted, quoted_line
from installations.rules.overview import RuledTool, RulesOverview
from installations.rules.standings import has_own_condition
from installations.rules.switches import switches_approvers, with_approvers, with_switches
from policy.call_rules.rules import Approvers, Rule, Then

THEN_CHOICES = [(then.value, then.capitalize()) for then in Then]
APPROVER_CHOICES = [(Approvers.MEMBER.value, "The Session's member"), (Approvers.MAINTAINERS.value, "Maintainers")]
_MIXED = "mixed"
_PREFIX = "tool."


class AllRulesForm(EditForm, forms.Form):
    """For a save that replaces rules wholesale, or sets `tools` unseen. It is refused if either has changed."""

    def __init__(self, data: Any, rules: Sequence[Rule], tools: Sequence[RuledTool] | None = None) -> None:
        super().__init__(data)
        self.rules, self.tools = rules, tools

    def shown_facts(self) -> dict[str, str]:
        facts = {"The list of rules": _version(self.rules, "rule")}
        if self.tools is not None:
            facts["The list of matching tools"] = _version([tool.name for tool in self.tools], "tool")
        return facts


class SwitchesForm(EditForm, forms.Form):
    approvers = forms.ChoiceField(
        label="Who is asked, where a switch says Ask", widget=forms.RadioSelect, required=False
    )

    def __init__(self, data: Any, overview: RulesOverview, on_show: Sequence[RuledTool]) -> None:
        super().__init__(data)
        self.overview, asked = overview, switches_approvers(overview.rules)
        is_mixed = asked is None or self["approvers"].data == _MIXED
        mixed = [(_MIXED, "Whoever its rule names now; for a new Ask, the member")] if is_mixed else []
        self.fields["approvers"].choices = [*APPROVER_CHOICES, *mixed]  # type: ignore[attr-defined]
        self.initial = {"approvers": asked or _MIXED}
        if data is not None:
            # The server's list may have changed since the page was made, and with it what is on this page.
            on_show = [tool for name, tool in overview.tools.items() if data.get(_PREFIX + name)]
            if not data.get("approvers"):
                del self.fields["approvers"]
        for tool in on_show:
            field = forms.ChoiceField(label=quoted_line(tool.name), choices=THEN_CHOICES, widget=forms.RadioSelect)
            self.fields[_PREFIX + tool.name], self.initial[_PREFIX + tool.name] = field, tool.standing.then

    def switch(self, tool: RuledTool) -> forms.BoundField | None:
        return self[_PREFIX + tool.name] if tool.has_switch and _PREFIX + tool.name in self.fields else None

    def shown_facts(self) -> dict[str, str]:
        # Allow means something else once a condition in front of it has gone.
        written = list(filter(has_own_condition, self.overview.rules))
        return {"The list of rules with conditions": _version(written, "rule")}

    def new_rules(self) -> list[Rule]:
        changes, rules = self.changes(), list(self.overview.rules)
        for name, value in self.data.items():
            if name.startswith(_PREFIX) and name not in self.fields and value != self.shown_value(name):
                gone = quoted_line(name.removeprefix(_PREFIX))
                raise Conflict(f"Nothing was saved: the server no longer offers {gone}.", code="stale")
        approvers = switches_approvers(rules) or Approvers.MEMBER
        if (asked := changes.pop("approvers", _MIXED)) != _MIXED:
            approvers = Approvers(asked)
            rules = with_approvers(rules, approvers)
        chosen = {self.overview.tools[name.removeprefix(_PREFIX)].facts: Then(then) for name, then in changes.items()}
        return with_switches(rules, chosen, approvers)


def _version(items: Sequence[object], noun: str) -> str:
    digest = hashlib.sha256(json.dumps([repr(each) for each in items]).encode()).hexdigest()
    return f"a different one ({counted(len(items), noun)}, version {digest[:12]})"
