"""The field in which a maintainer says whether a value is masked, for the console and for admin."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from django import forms

_PREFIX = "masked."


def masking_field(title: str) -> forms.ChoiceField:
    choices = [("", "No change"), ("yes", "Mask it"), ("no", "Don't mask it: enter the value again too")]
    return forms.ChoiceField(label=f"Masking of {title}", required=False, choices=choices)


def masking_choices(typed: Mapping[str, Any]) -> dict[str, bool]:
    """By key, from the fields named `masked.<key>`."""
    chosen = {name: text for name, text in typed.items() if name.startswith(_PREFIX) and text}
    return {name.removeprefix(_PREFIX): text == "yes" for name, text in chosen.items()}
