"""The field in which admin edits an Installation's rules."""

from __future__ import annotations

import json
from typing import Any

from django import forms

from formats.json_files import decode_json, repeated_keys
from formats.refusal import Refusal, path_text


class RulesField(forms.CharField):
    """JSON with a rule on each line. The service checks what it holds."""

    def __init__(self) -> None:
        widget = forms.Textarea({"rows": 5, "class": "vLargeTextField", "spellcheck": "false"})
        example = '[{"tools": ["push"], "when": "has(args.force) && args.force", "then": "ask"}]'
        super().__init__(required=False, widget=widget, help_text=f"JSON, in order, such as {example}.")

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        return "[\n" + ",\n".join(f"  {json.dumps(rule)}" for rule in value) + "\n]" if value else ""

    def to_python(self, value: Any) -> Any:
        try:
            rules = decode_json((value or "").strip() or "[]")
        except Refusal as refusal:
            raise forms.ValidationError(refusal.problems) from None
        if repeated := next(repeated_keys(rules, depth=2), None):
            raise forms.ValidationError(f"{path_text(repeated)} is given twice.")
        if not isinstance(rules, list):
            raise forms.ValidationError("The rules must be a list.")
        return rules
