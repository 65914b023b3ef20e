"""Makes values that have a schema's shape, for a person to fill in."""

from __future__ import annotations

import json
import math
from typing import Any

from formats.json_values import list_of, object_of
from formats.tool_schemas.shapes import Shape, Slot

MAX_DEPTH = 8
# Past this many values, objects and lists are left empty.
MAX_VALUES = 300
# Of a default, a constant or an example, as JSON.
MAX_COPIED_LENGTH = 500
FORMAT_EXAMPLES = {
    "date": "2030-01-31",
    "date-time": "2030-01-31T09:00:00Z",
    "time": "09:00:00Z",
    "duration": "PT1H",
    "email": "name@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/",
    "url": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


def sample_arguments(schema: object, *, optional: bool = True) -> dict[str, Any]:
    """For a tool's `inputSchema`. Without `optional`, it has the required properties alone."""
    return object_of(_Sampler(optional).value(Slot(schema), 0))


def sample_of(slot: Slot, shape: Shape) -> Any:
    """A value that has this one of the slot's shapes."""
    return _Sampler(optional=True).value(slot, 0, shape)


class _Sampler:
    def __init__(self, optional: bool) -> None:
        self._optional, self._values_left = optional, MAX_VALUES

    def value(self, slot: Slot, depth: int, shape: Shape | None = None) -> Any:
        self._values_left -= 1
        shape = shape or slot.shapes[0]
        # An empty default, such as [], would hide the names inside.
        default = [] if slot.default in (None, [], {}) else [slot.default]
        for given in (*default, *(shape.values or ())[:1], *list_of(shape.keywords.get("examples"))[:1]):
            if _can_be_shown(given):
                return False if shape.type == "boolean" and not default and len(shape.values or ()) > 1 else given
        has_room = depth < MAX_DEPTH and self._values_left > 0
        match shape.type:
            case "object":
                return self._object(shape, depth + 1) if has_room else {}
            case "array":
                return self._list(shape, depth + 1) if has_room else []
            case "integer" | "number":
                return _number(shape)
        return FORMAT_EXAMPLES.get(str(shape.keywords.get("format")), "")

    def _object(self, shape: Shape, depth: int) -> dict[str, Any]:
        slots = shape.properties or ({"key": shape.other_properties} if shape.other_properties else {})
        return {
            name: self.value(slot, depth)
            for name, slot in slots.items()
            if _can_be_shown(name) and (slot.is_required or (self._optional and not slot.shapes[0].is_recursive))
        }

    def _list(self, shape: Shape, depth: int) -> list[Any]:
        if shape.positions or not shape.items or shape.items.shapes[0].is_recursive:
            return [self.value(slot, depth) for slot in shape.positions]
        return [self.value(shape.items, depth) for _ in range(int(min(max(shape.number("minItems") or 1, 1), 4)))]


def _number(shape: Shape) -> float:
    """Zero, or the nearest to it within the bounds."""
    low, high = shape.number("minimum"), shape.number("maximum")
    # In draft 4, the exclusive keywords are flags on the other two.
    above = low if shape.keywords.get("exclusiveMinimum") is True else shape.number("exclusiveMinimum")
    below = high if shape.keywords.get("exclusiveMaximum") is True else shape.number("exclusiveMaximum")
    if above is not None and above >= 0:
        top = below if high is None else high
        return (above + top) / 2 if top is not None and top <= above + 1 and shape.type == "number" else int(above) + 1
    if below is not None and below <= 0:
        return math.ceil(below) - 1
    return low if low is not None and low > 0 else high if high is not None and high < 0 else 0


def _can_be_shown(value: object) -> bool:
    try:
        return len(json.dumps(value, ensure_ascii=False, allow_nan=False).encode()) <= MAX_COPIED_LENGTH
    except (ValueError, RecursionError):
        return False
