"""Applying an operator's changes to an Endpoint or a tier, and saying in the change log what each one was."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from django.db.models import Model

from policy.validators import Cleaner


def assign(row: Model, changes: Mapping[str, Any], cleaners: Mapping[str, Cleaner]) -> list[str]:
    """Sets the cleaned values on the row, and returns a phrase for each that differs."""
    said = []
    for field, value in changes.items():
        before = getattr(row, field)
        # What an earlier release stored is not judged again, so that it can't hold another field's change up.
        if value != before and (after := cleaners[field](value, field)) != before:
            setattr(row, field, after)
            said.append(difference(field, before, after, is_new=row._state.adding))
    return said


def difference(field: str, before: Any, after: Any, *, is_new: bool) -> str:
    if is_new:
        return f"{field} to {_shown(field, after)}"
    if field == "ca_pem" and before and after:
        return "ca_pem to another private CA"
    if not isinstance(before, list) or not isinstance(after, list):
        return f"{field} from {_shown(field, before)} to {_shown(field, after)}"
    moves = {"gains": [each for each in after if each not in before], "loses": [e for e in before if e not in after]}
    said = " and ".join(f"{verb} {', '.join(moved)}" for verb, moved in moves.items() if moved)
    return f"{field} {said or 'is reordered'}"


def _shown(field: str, value: object) -> str:
    if field == "ca_pem" and value:
        return "a private CA"
    if isinstance(value, list):
        return ", ".join(value) or "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    return str(value or "none")
