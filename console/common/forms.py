"""Fields that several pages' forms use. The services check what is typed, so these only carry it."""

from __future__ import annotations

from typing import Any

from django import forms

# For ids, URLs and patterns, which a phone or a spelling checker would mangle.
LITERAL = {"autocapitalize": "none", "autocomplete": "off", "spellcheck": "false"}


def literal(label: str, *, placeholder: str = "", **options: Any) -> forms.CharField:
    """A text field that the browser neither corrects nor completes."""
    attributes = LITERAL | {"placeholder": placeholder} if placeholder else LITERAL
    return forms.CharField(label=label, widget=forms.TextInput(attributes), **options)


def literal_lines(label: str, *, rows: int = 4, placeholder: str = "", **options: Any) -> forms.CharField:
    attributes = LITERAL | {"rows": rows, "placeholder": placeholder, "class": "mono"}
    return forms.CharField(label=label, widget=forms.Textarea(attributes), **options)


def secret(label: str, **options: Any) -> forms.CharField:
    """A field whose value is never written back into a page, and which browsers don't fill with the Hub's password."""
    return forms.CharField(label=label, widget=forms.PasswordInput({"autocomplete": "new-password"}), **options)
