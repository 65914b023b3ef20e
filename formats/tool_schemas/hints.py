"""Says in words what a schema takes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from formats.json_values import line_of
from formats.text import quoted_line
from formats.tool_schemas.shapes import Shape, Slot

MAX_OUTLINE_LINES = 100
MAX_OUTLINE_DEPTH = 8
MAX_NAMED_VALUES = 20
MAX_NAMED_SHAPES = 6
_NOUNS = {
    "string": ("text", "texts"),
    "integer": ("a whole number", "whole numbers"),
    "number": ("a number", "numbers"),
    "array": ("a list", "lists"),
    "object": ("an object", "objects"),
    "": ("any value", "any values"),
}


@dataclass(frozen=True)
class InnerField:
    # Such as `filters[].name`.
    path: str
    is_required: bool
    hint: str
    description: str


def hint_of(slot: Slot) -> str:
    """Such as "A list of texts, or text. Default: []."."""
    kinds = _kinds(slot)
    kinds = f"One of: {kinds}" if "enum" in slot.shapes[0].keywords else kinds[0].upper() + kinds[1:]
    return f"{kinds}." if slot.default is None else f"{kinds}. Default: {_literal(slot.default)}."


def outline_of(slot: Slot, name: str = "") -> list[InnerField]:
    """The named fields within a value, at any depth. Their paths begin with its name."""
    return list(islice(filter(None, islice(_inner_fields(slot, name, 0), 10 * MAX_OUTLINE_LINES)), MAX_OUTLINE_LINES))


def _inner_fields(slot: Slot, path: str, depth: int) -> Iterator[InnerField | None]:
    """Yields None for each value that it enters, so that the caller can bound a walk that finds no names."""
    yield None
    if depth >= MAX_OUTLINE_DEPTH:
        return
    objects = [shape for shape in slot.shapes if shape.type == "object" and shape.properties]
    dotted = f"{path}." if path else ""
    for number, shape in enumerate(objects, 1):
        which = f"In form {number} of {len(objects)}. " if len(objects) > 1 else ""
        for name, inner in shape.properties.items():
            inner_path = dotted + quoted_line(name, 100)
            yield InnerField(inner_path, inner.is_required, which + hint_of(inner), line_of(inner.description, 200))
            yield from _inner_fields(inner, inner_path, depth + 1)
    for shape in slot.shapes:
        if shape.type == "object" and shape.other_properties:
            yield from _inner_fields(shape.other_properties, f"{dotted}*", depth + 1)
        if shape.type == "array":
            for index, items in [*enumerate(shape.positions), *([("", shape.items)] if shape.items else [])]:
                yield from _inner_fields(items, f"{path}[{index}]", depth + 1)


def _kinds(slot: Slot, *, depth: int = 0) -> str:
    """In the plural below the top, where it names what a list or a map holds."""
    kinds = dict.fromkeys(_kind(shape, depth) for shape in slot.shapes[:MAX_NAMED_SHAPES])
    more = ["another that the schema lists"] if len(slot.shapes) > MAX_NAMED_SHAPES else []
    return quoted_line((" or " if depth else ", or ").join([*kinds, *more]), 600)


def _kind(shape: Shape, depth: int) -> str:
    if shape.type == "boolean" and "enum" not in shape.keywords:
        return "booleans" if depth else "true or false"
    if (values := shape.values) is not None:
        more = [f"and {len(values) - MAX_NAMED_VALUES:,} more"] if len(values) > MAX_NAMED_VALUES else []
        return ", ".join([*map(_literal, values[:MAX_NAMED_VALUES]), *more])
    noun = _NOUNS[shape.type][depth > 0]
    if shape.is_recursive:
        return f"{_NOUNS[shape.type or 'object'][depth > 0]} like the one around {'them' if depth else 'it'}"
    if details := ", ".join(_details(shape)):
        noun += f" ({details})"
    if depth < 2 and shape.type == "array" and shape.positions:
        return f"{noun} of [{'; '.join(_kind(each.shapes[0], 2) for each in shape.positions[:MAX_NAMED_SHAPES])}]"
    held = shape.items if shape.type == "array" else shape.other_properties if shape.type == "object" else None
    link = "of" if shape.type == "array" else "whose values are"
    return f"{noun} {link} {_kinds(held, depth=depth + 1)}" if held and depth < 2 else noun


def _details(shape: Shape) -> Iterator[str]:
    if shape.type == "string":
        if kind := line_of(shape.keywords.get("format"), 40):
            yield kind
        if pattern := line_of(shape.keywords.get("pattern"), 80):
            yield f"matching {pattern}"
        yield from _bounds(shape, {"minLength": "length at least", "maxLength": "length at most"})
    elif shape.type == "array":
        yield from _bounds(shape, {"minItems": "at least", "maxItems": "at most"})
    elif shape.type in ("integer", "number"):
        # In draft 4, the exclusive keywords are flags on the other two.
        low = "over" if shape.keywords.get("exclusiveMinimum") is True else "at least"
        high = "under" if shape.keywords.get("exclusiveMaximum") is True else "at most"
        bounds = {"minimum": low, "exclusiveMinimum": "over", "maximum": high, "exclusiveMaximum": "under"}
        yield from _bounds(shape, bounds | {"multipleOf": "a multiple of"})


def _bounds(shape: Shape, words: dict[str, str]) -> Iterator[str]:
    return (f"{said} {bound}" for keyword, said in words.items() if (bound := shape.number(keyword)) is not None)


def _literal(value: object) -> str:
    return quoted_line(json.dumps(value, ensure_ascii=False), 80)
