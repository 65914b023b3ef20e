"""The phrases in which the change log says how a field of an Endpoint or a tier changed."""

from __future__ import annotations

from typing import Any


def describe_change(field: str, before: Any, after: Any, *, is_new: bool) -> str:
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
