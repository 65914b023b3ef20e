"""Resolves the references and combinators of a JSON Schema into plain alternatives, within limits.

A schema is a stranger's, so whatever is malformed, or lies past a limit, reads as "any value".
"""

from __future__ import annotations

from itertools import islice
from typing import Any
from urllib.parse import unquote

from formats.json_values import list_of, object_of

MAX_SHAPES = 50
MAX_PROPERTIES = 200
MAX_VALUES = 1000
# References and combinators that lie within each other, for one value.
MAX_INDIRECTION = 20
# For the whole schema. Each subschema that is read or merged takes one for itself and for each property and value.
MAX_STEPS = 200_000

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}
_KNOWN_TYPES = (*_TYPES.values(), "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_SIZES = ("minLength", "maxLength", "minItems", "maxItems")
_KEPT = (*_BOUNDS, *_SIZES, "format", "pattern", "description", "default", "examples", "items", "prefixItems")
Keywords = dict[str, Any]


def type_of(value: object) -> str:
    return _TYPES.get(type(value), "null")


class Resolver:
    def __init__(self, root: object) -> None:
        self._root, self._steps_left = root, MAX_STEPS

    def alternatives(self, schema: object, around: frozenset[int], own: set[int], depth: int = 0) -> list[Keywords]:
        """Empty if no value fits."""
        if schema is False or object_of(schema).get("not") == {}:
            return []
        if not isinstance(schema, dict) or depth > MAX_INDIRECTION or self._steps_left <= 0:
            return [{}]
        found = _by_type(schema)
        self._spend(*found)
        if id(schema) in around and schema.keys() & {"properties", "items", "anyOf", "oneOf", "allOf"}:
            return [{"type": each.get("type", ""), "recursive": True} for each in found]
        own.add(id(schema))
        groups = [[part] for part in list_of(schema.get("allOf"))[:MAX_SHAPES]]
        groups += [list_of(schema[keyword])[:MAX_VALUES] for keyword in ("anyOf", "oneOf") if schema.get(keyword)]
        groups += [[self._target(schema["$ref"])]] if "$ref" in schema else []
        for group in groups:
            options = [each for part in group for each in self.alternatives(part, around, own, depth + 1)]
            found = self._combined(found, _with_lists_joined(options)[:MAX_SHAPES])
        # OpenAPI's way to say "or null".
        return [*found, {"type": "null"}] if schema.get("nullable") is True else found

    def _combined(self, outer: list[Keywords], inner: list[Keywords]) -> list[Keywords]:
        found: list[Keywords] = []
        for first, second in ((first, second) for first in outer for second in inner):
            if self._steps_left <= 0:
                return outer
            self._spend(first, second)
            if (both := _merged(first, second)) is not None:
                found.append(both)
        return found[:MAX_SHAPES]

    def _spend(self, *read: Keywords) -> None:
        self._steps_left -= sum(1 + len(each.get("properties", ())) + len(each.get("enum", ())) for each in read) or 1

    def _target(self, reference: object) -> object:
        """Only a pointer into the schema itself is followed."""
        if not isinstance(reference, str) or reference[:2] not in ("#", "#/"):
            return None
        target = self._root
        for step in unquote(reference[:1000]).split("/")[1:]:
            if isinstance(target, list) and step.isdecimal() and int(step) < len(target):
                target = target[int(step)]
            else:
                target = object_of(target).get(step.replace("~1", "/").replace("~0", "~"))
        return target


def _by_type(schema: Keywords) -> list[Keywords]:
    """The schema's own keywords, once for each type that it allows."""
    kept = {keyword: schema[keyword] for keyword in (*_KEPT, "additionalProperties") if keyword in schema}
    if isinstance(schema.get("properties"), dict):
        kept["properties"] = dict(islice(schema["properties"].items(), MAX_PROPERTIES))
    if isinstance(schema.get("required"), list):
        kept["required"] = {name: True for name in schema["required"][:MAX_PROPERTIES] if isinstance(name, str)}
    types = list(dict.fromkeys(kind for kind in list_of(schema.get("type"))[:MAX_SHAPES] if kind in _KNOWN_TYPES))
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    if not (values and isinstance(values, list)):
        return [kept | {"type": kind} for kind in types] or [kept]
    by_type: dict[str, list[Any]] = {}
    for value in values[:MAX_VALUES]:
        by_type.setdefault(type_of(value), []).append(value)
    # A list too long to offer would wrongly rule out the rest.
    is_whole = len(values) <= MAX_VALUES
    return [kept | {"type": kind} | ({"enum": each} if is_whole else {}) for kind, each in by_type.items()]


def _with_lists_joined(options: list[Keywords]) -> list[Keywords]:
    """Generators often write an enum as a union of constants, which would use up the shapes."""
    joined: list[Keywords] = []
    for each in options:
        if joined and "enum" in each and "enum" in joined[-1] and each["type"] == joined[-1]["type"]:
            joined[-1] = {"type": each["type"], "enum": joined[-1]["enum"] + each["enum"]}
        else:
            joined.append(each)
    return joined


def _merged(outer: Keywords, inner: Keywords) -> Keywords | None:
    """What fits both, or None if nothing does. Of two descriptions or bounds, the outer one stands."""
    both = inner | outer
    types = {each["type"] for each in (outer, inner) if each.get("type")}
    if len(types) > 1 and types != {"integer", "number"}:
        return None
    both["type"] = min(types, default="")
    if "enum" in outer and "enum" in inner:
        allowed = set(map(repr, inner["enum"]))
        both["enum"] = [value for value in outer["enum"] if repr(value) in allowed]
    if "required" in outer and "required" in inner:
        both["required"] = outer["required"] | inner["required"]
    if "properties" in outer and "properties" in inner:
        first, second = outer["properties"], inner["properties"]
        shared = {name: {"allOf": [first[name], second[name]]} for name in first if name in second}
        both["properties"] = dict(islice((first | second | shared).items(), MAX_PROPERTIES))
    return None if both.get("enum") == [] else both
