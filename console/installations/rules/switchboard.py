"""The part of the tools page that allows, asks about or denies each tool."""

from __future__ import annotations

import json
from typing import Any

from django.contrib import messages

from console.common.pages import Request, errors_on, requested_page, search_text
from console.installations.rules.saving import replace_rules
from console.installations.rules.switch_forms import THEN_CHOICES, AllRulesForm, SwitchesForm
from formats.refusal import Refusal
from formats.text import counted, quoted_line
from installations.models import Installation, ToolPin
from installations.rules.overview import RuledTool, RulesOverview
from installations.rules.presets import Preset, preset_rules
from installations.rules.standings import has_own_condition
from installations.rules.switches import switches_approvers, with_approvers, with_every_switch_reset, with_switches
from policy.call_rules.rules import Approvers, Rule, Then, stored_rules

# Each is one field of the form, of which Django takes 1,000.
TOOLS_ON_A_PAGE = 100
_FILTERS = {
    "": "All tools",
    "allow": "Allowed",
    "ask": "Asked about",
    "deny": "Denied",
    "read-only": "Read-only",
    "changing": "Not read-only",
}


class Switchboard:
    """The name of the button that was pressed says which form was sent."""

    BUTTONS = ("preset", "all", "switches")

    def __init__(self, request: Request, installation: Installation, overview: RulesOverview) -> None:
        self.request, self.installation, self.overview = request, installation, overview
        self.search, self.show = search_text(request), request.GET.get("show", "")
        self.is_filtered = bool(self.search or (self.show and self.show in _FILTERS))
        self.matching = [tool for tool in overview.tools.values() if self._matches(tool)]
        self.switchable = [tool for tool in self.matching if tool.has_switch]
        self.page = requested_page(request, self.matching, size=TOOLS_ON_A_PAGE, parameter="tools")
        sent = {name: request.POST if name in request.POST else None for name in self.BUTTONS}
        self.presets = AllRulesForm(sent["preset"], overview.rules)
        self.several = AllRulesForm(sent["all"], overview.rules, self.switchable if self.is_filtered else None)
        self.switches = SwitchesForm(sent["switches"], overview, [tool for tool in self.page if tool.has_switch])

    def save(self) -> bool:
        """False if it was refused, and the form says why."""
        for form, new_rules in [
            (self.presets, self._with_preset),
            (self.several, self._with_all_set),
            (self.switches, self.switches.new_rules),
        ]:
            if form.is_valid():
                with errors_on(form):
                    self._store(new_rules())
                    return True
        return False

    def context(self) -> dict[str, Any]:
        overview = self.overview
        return {
            "board": self,
            "overview": overview,
            # By these `page` knows a refusal.
            "preset_form": self.presets,
            "several_form": self.several,
            "switches_form": self.switches,
            "presets": list(Preset),
            "filters": _FILTERS.items(),
            "thens": THEN_CHOICES,
            "rows": [self._row(tool) for tool in self.page],
            "later_read_only": overview.standings.of_later_tool(read_only=True),
            "later_other": overview.standings.of_later_tool(read_only=False),
        }

    def _row(self, tool: RuledTool) -> dict[str, Any]:
        rules, standing = self.overview.rules, tool.standing
        return {
            "tool": tool,
            "description": description_of(tool.pin),
            "switch": self.switches.switch(tool),
            "rule": rules[standing.number - 1] if standing.number else None,
            "exceptions": [(number, rules[number - 1]) for number in standing.exceptions],
        }

    def _matches(self, tool: RuledTool) -> bool:
        kinds = (tool.then, "read-only" if tool.facts.read_only else "changing")
        is_shown = not self.show or self.show not in _FILTERS or self.show in kinds
        return is_shown and all(word in tool.name.casefold() for word in self.search.casefold().split())

    @property
    def _approvers(self) -> Approvers:
        # Where the rules differ, a button that can't ask takes the stricter.
        return switches_approvers(self.overview.rules) or Approvers.MAINTAINERS

    def _with_preset(self) -> list[Rule]:
        self.presets.changes()
        rules = with_approvers(stored_rules(preset_rules(self.request.POST["preset"])), self._approvers)
        return with_every_switch_reset(self.overview.rules, rules)

    def _with_all_set(self) -> list[Rule]:
        self.several.changes()
        if self.request.POST["all"] not in list(Then):
            raise Refusal("Choose Allow, Ask or Deny.")
        then, rules = Then(self.request.POST["all"]), self.overview.rules
        if self.is_filtered:
            return with_switches(rules, {tool.facts: then for tool in self.switchable}, self._approvers)
        for_all = [] if then is Then.ALLOW else with_approvers([Rule(("*",), then)], self._approvers)
        return with_every_switch_reset(rules, for_all)

    def _store(self, rules: list[Rule]) -> None:
        if tuple(rules) == self.overview.rules:
            messages.info(self.request, "That changes no rule, so nothing was saved.")
            return
        replace_rules(self.installation, rules, actor=self.request.user)
        kept = sum(map(has_own_condition, rules))
        note = f" The {counted(kept, 'rule')} with a condition {'is' if kept == 1 else 'are'} kept." if kept else ""
        messages.success(self.request, f"Saved. Running Sessions follow it at once.{note}")


def description_of(pin: ToolPin) -> str:
    description = json.loads(pin.definition).get("description")
    return quoted_line(" ".join(description.split())) if isinstance(description, str) else ""
