"""Reads a tool's input schema as the shapes that a value may take, to describe it to a person. It validates nothing."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from formats.json_values import text_of
from formats.tool_schemas.alternatives import MAX_SHAPES, Keywords, Resolver

# What a schema that names no type is taken for.
_IMPLIED_TYPES = {"properties": "object", "items": "array", "prefixItems": "array", "format": "string"}


@dataclass(frozen=True)
class Shape:
    """One alternative for a value: at most one type, and no references or combinators."""

    keywords: Keywords
    slot: Slot

    @property
    def type(self) -> str:
        """Empty for any."""
        implied = (kind for keyword, kind in _IMPLIED_TYPES.items() if keyword in self.keywords)
        return str(self.keywords.get("type") or next(implied, ""))

    @property
    def values(self) -> list[Any] | None:
        """The only values that it takes, if they can be listed."""
        if "enum" in self.keywords:
            return list(self.keywords["enum"])
        return [True, False] if self.type == "boolean" else [None] if self.type == "null" else None

    @property
    def is_recursive(self) -> bool:
        """Whether it is the shape of a value that it lies within. Its insides are then not read again."""
        return "recursive" in self.keywords

    @cached_property
    def properties(self) -> dict[str, Slot]:
        """The required ones first."""
        named, required = self.keywords.get("properties", {}), self.keywords.get("required", {})
        return {name: self.slot.inner(named.get(name, {}), name in required) for name in required | named}

    @cached_property
    def other_properties(self) -> Slot | None:
        """What the values of a map are, if the schema says."""
        schema = self.keywords.get("additionalProperties")
        return self.slot.inner(schema) if schema and isinstance(schema, dict) else None

    @cached_property
    def items(self) -> Slot | None:
        schema = self.keywords.get("items")
        return self.slot.inner(schema) if schema and isinstance(schema, dict) else None

    @cached_property
    def positions(self) -> list[Slot]:
        """The items of a tuple."""
        listed = self.keywords.get("prefixItems", self.keywords.get("items"))
        return [self.slot.inner(each) for each in listed[:MAX_SHAPES]] if isinstance(listed, list) else []

    def number(self, keyword: str) -> float | None:
        value = self.keywords.get(keyword)
        return value if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e30 else None


class Slot:
    """The place of one value: all the arguments, one property, or a list's items. It is read when first asked."""

    def __init__(self, schema: object, resolver: Resolver | None = None) -> None:
        self._schema, self._resolver = schema, resolver or Resolver(schema)
        self.is_required = False
        # The ids of the subschemas of the values that this one lies within, and of its own.
        self._around: frozenset[int] = frozenset()
        self._own: set[int] = set()

    def inner(self, schema: object, is_required: bool = False) -> Slot:
        slot = Slot(schema, self._resolver)
        slot.is_required, slot._around = is_required, self._around | self._own
        return slot

    @cached_property
    def shapes(self) -> list[Shape]:
        """At least one. Null comes last."""
        found = self._resolver.alternatives(self._schema, self._around, self._own) or [{}]
        return sorted((Shape(each, self) for each in found), key=lambda shape: shape.type == "null")

    @property
    def description(self) -> str:
        return next(filter(None, (text_of(shape.keywords.get("description")) for shape in self.shapes)), "")

    @property
    def default(self) -> Any:
        """None if there is none."""
        return next((shape.keywords["default"] for shape in self.shapes if "default" in shape.keywords), None)

    @property
    def choices(self) -> list[Any] | None:
        """Every value that it takes, if they can be listed."""
        listed = [shape.values for shape in self.shapes]
        return None if None in listed else [value for values in listed for value in values or ()]

    def takes(self, kind: str) -> bool:
        return any(shape.type in ("", kind) or (shape.type, kind) == ("number", "integer") for shape in self.shapes)
