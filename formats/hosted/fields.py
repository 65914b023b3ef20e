"""Reads the fields of a JSON object one by one, and collects all their problems. No problem quotes a value."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from formats.refusal import FieldPath, Problem, Refusal
from formats.text import quoted_line

T = TypeVar("T")
_MOST_UNKNOWN_FIELDS = 10


class Fields:
    """A field that is null counts as left out."""

    def __init__(self, data: object, path: FieldPath, known: Collection[str], problems: list[Problem]) -> None:
        self.path, self.problems = path, problems
        self.is_object = isinstance(data, dict)
        self.data: dict[str, Any] = data if isinstance(data, dict) else {}
        if not self.is_object:
            self.refuse((), "must be an object.")
        for name in [each for each in self.data if each not in known][:_MOST_UNKNOWN_FIELDS]:
            self.refuse((quoted_line(str(name), 40),), "is not a known field.", "unknown_field")

    def refuse(self, path: FieldPath, predicate: str, code: str = "") -> None:
        self.problems.append(Problem.about((*self.path, *path), predicate, code))

    def has_refused(self, path: FieldPath) -> bool:
        return any(each.path == (*self.path, *path) for each in self.problems)

    def checked(self, path: FieldPath, value: object, read: Callable[[str], T]) -> T | None:
        """What `read` makes of the text, or None if it refuses. Numbers and booleans count as text."""
        try:
            if not isinstance(value, str | int | float):
                raise Refusal("must be a string.")
            return read(value if isinstance(value, str) else json.dumps(value))
        except Refusal as refusal:
            self.refuse(path, str(refusal))
            return None

    def text(self, name: str, read: Callable[[str], str], *, is_required: bool = False) -> str:
        value = self.data.get(name)
        value = value.strip() if isinstance(value, str) else value
        if value is None or value == "":
            if is_required and self.is_object:
                self.refuse((name,), "is missing.", "missing")
            return ""
        if not isinstance(value, str):
            # As a number, the version 1.10 would be 1.1.
            self.refuse((name,), "must be a string.")
            return ""
        return self.checked((name,), value, read) or ""

    def items(self, name: str, most: int) -> list[Any]:
        return self._container(name, list, "a list", most) or []

    def entries(self, name: str, most: int) -> dict[str, Any]:
        return self._container(name, dict, "an object", most) or {}

    def each(self, name: str, most: int, read: Callable[[str], T]) -> list[T]:
        found = (self.checked((name, index), item, read) for index, item in enumerate(self.items(name, most)))
        return [each for each in found if each is not None]

    def _container(self, name: str, kind: type, what: str, most: int) -> Any:
        value = self.data.get(name)
        if value is None:
            return None
        if not isinstance(value, kind):
            self.refuse((name,), f"must be {what}.")
        elif len(self.data[name]) > most:
            self.refuse((name,), f"must have at most {most} entries.", "too_large")
        else:
            return value
        return None
