"""Lenient access to decoded JSON that a stranger wrote: a value of the wrong type counts as empty."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from formats.text import quoted_line

MAX_SHOWN_LENGTH = 1000


def text_of(value: object) -> str:
    """A string, with each run of white space as one space."""
    return " ".join(value.split()) if isinstance(value, str) else ""


def line_of(value: object, limit: int = MAX_SHOWN_LENGTH) -> str:
    """A string that is only shown, cut to the limit and with its control characters escaped."""
    return quoted_line(text_of(value), limit)


def object_of(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def objects_in(value: object) -> list[dict[str, Any]]:
    """The items of a list that are objects."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def list_of(value: object) -> list[Any]:
    """The values of a field that takes either one value or a list of them."""
    return value if isinstance(value, list) else [] if value is None else [value]


def strings_in(value: object) -> Iterator[str]:
    """Every string value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings_in(child)
