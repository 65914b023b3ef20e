"""Reads the keywords of a JSON Schema. A server wrote it, so any of them may hold a value of any type."""

from __future__ import annotations

from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", list: "array", dict: "object"}
_TYPES = {*_TYPE_NAMES.values(), "number", "null"}


def schema_at(schema: Schema, step: str | int) -> object:
    if isinstance(step, int):
        first = list_at(schema, "prefixItems") or list_at(schema, "items")
        return first[step] if step < len(first) else schema.get("items")
    # A server's own regular expressions are never run, so a key that one might match has no known type.
    other = None if "patternProperties" in schema else schema.get("additionalProperties")
    return object_at(schema, "properties").get(step, other)


def constants_of(schema: object) -> list[Any]:
    if not isinstance(schema, dict):
        return []
    return [schema["const"]] if "const" in schema else list_at(schema, "enum")


def allowed_types(schema: Schema) -> set[str]:
    """Empty if the schema allows any."""
    named = schema.get("type") or [type_of(each) for each in constants_of(schema)]
    types = {each.lower() for each in (named if isinstance(named, list) else [named]) if isinstance(each, str)} & _TYPES
    return types | {"null"} if types and schema.get("nullable") else types


def target_of(reference: object, root: Schema) -> object:
    """None for a reference to another document, which is never fetched."""
    if not (isinstance(reference, str) and reference.partition("/")[0] == "#"):
        return None
    target: object = root
    for step in unquote(reference).split("/")[1:]:
        if isinstance(target, list):
            target = target[int(step)] if step.isdecimal() and len(step) < 9 and int(step) < len(target) else None
        else:
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target


def type_of(value: object) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    return _TYPE_NAMES.get(type(value), "null")


def object_at(schema: Schema, word: str) -> Schema:
    return found if isinstance(found := schema.get(word), dict) else {}


def list_at(schema: Schema, word: str) -> list[Any]:
    return found if isinstance(found := schema.get(word), list) else []
