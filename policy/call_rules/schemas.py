"""Compares arguments with a tool's pinned schema, for the keys and types that a lenient server would mend.

It is no validator: a missing argument, or one out of range, means the same to the Hub as to the server.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from formats.refusal import FieldPath, path_text
from policy.call_rules.arguments import Unjudgeable, folded, quoted_key

Schema = dict[str, Any]

# A schema is the server's text, and its unions and references can multiply without end.
MAX_STEPS = 200_000
_UNIONS = ("anyOf", "oneOf")
_TYPES = {"string", "number", "integer", "boolean", "array", "object", "null"}


def check_against_schema(arguments: dict[str, Any], definition: str) -> dict[str, str]:
    """Raises Unjudgeable. Returns, by key, clauses about values that matter only to a condition that reads them."""
    root = _input_schema(definition)
    comparison = _Comparison(root)
    try:
        comparison.check_keys(arguments, [root], ())
        if clause := comparison.contradiction(arguments, root, ()):
            raise Unjudgeable(clause)
    except RecursionError:
        raise _too_complex() from None
    return comparison.doubts


def argument_names(definition: str) -> set[str]:
    root = _input_schema(definition)
    try:
        return {name for part in _Comparison(root).parts([root]) for name in _object(part, "properties")}
    except Unjudgeable:
        return set()


class _Comparison:
    def __init__(self, root: Schema) -> None:
        self.doubts: dict[str, str] = {}
        self._root, self._steps = root, 0

    def parts(self, schemas: list[Any]) -> list[Schema]:
        """Every schema that could apply to one value, through references, unions and conditionals."""
        found: dict[int, Schema] = {}
        waiting = list(schemas)
        while waiting:
            self._spend(1)
            if isinstance(schema := waiting.pop(), dict) and id(schema) not in found:
                found[id(schema)] = schema
                waiting += self._joined(schema)
                waiting += [each for word in _UNIONS for each in _list(schema, word)]
                waiting += [schema[word] for word in ("then", "else") if word in schema]
        return list(found.values())

    def check_keys(self, value: object, schemas: list[Any], path: FieldPath) -> None:
        if not (parts := self.parts(schemas)):
            return
        if isinstance(value, dict):
            names = {name for part in parts for name in _object(part, "properties")}
            self._spend(len(names) // 20)
            if others := [key for key in value if key not in names]:
                self._spend(len(names) // 4)
                pinned = {folded(name): name for name in names}
                for key in others:
                    if name := pinned.get(folded(key)):
                        raise Unjudgeable(
                            f"its key {quoted_key(key)} is spelled {quoted_key(name)} in the tool's schema"
                        )
        elif isinstance(value, str) and len(path) == 1:
            self._doubt_json_in_text(value, parts, str(path[0]))
        for step, inner in _children(value):
            if not path or isinstance(inner, dict | list):
                self.check_keys(inner, [_schema_at(part, step) for part in parts], (*path, step))

    def contradiction(self, value: object, schema: object, path: FieldPath, within: tuple[int, ...] = ()) -> str:
        """A clause about the first value of a wrong type, if any. `within` stops a schema that refers to itself."""
        self._spend(1)
        if not isinstance(schema, dict) or id(schema) in within:
            return ""
        within = (*within, id(schema))
        if path and (types := self._types(schema)) and not _is_among(value, types):
            wanted = " or ".join(sorted(types))
            return f"{quoted_key(path_text(path))} has the type {_type_of(value)}, but the tool's schema says {wanted}"
        for joined in self._joined(schema):
            if clause := self.contradiction(value, joined, path, within):
                return clause
        for word in _UNIONS:
            if word in schema and (clause := self._contradiction_of_all(value, _list(schema, word), path, within)):
                return clause
        for step, inner in _children(value):
            if clause := self.contradiction(inner, _schema_at(schema, step), (*path, step)):
                # Some clients send null for each optional argument that they leave out.
                if inner is not None or isinstance(step, int) or step in _list(schema, "required"):
                    return clause
                self.doubts[step] = clause
        return ""

    def _contradiction_of_all(self, value: object, choices: list[Any], path: FieldPath, within: tuple[int, ...]) -> str:
        meant = [each for each in choices if self._could_be_meant(value, each)] if isinstance(value, dict) else []
        first = ""
        for choice in meant or choices:
            if not (clause := self.contradiction(value, choice, path, within)):
                return ""
            first = first or clause
        return first

    def _could_be_meant(self, value: dict[str, Any], choice: object) -> bool:
        """A server picks one of a union's objects by its required keys and its constants, whatever the other types."""
        for part in (choice, *self._joined(choice)) if isinstance(choice, dict) else ():
            properties, required = _object(part, "properties"), _list(part, "required")
            self._spend(1 + (len(required) + len(value)) // 4)
            if (types := self._types(part)) and "object" not in types:
                return False
            if any(isinstance(name, str) and name not in value for name in required):
                return False
            for key, inner in value.items():
                if len(constants := _constants(properties.get(key))) == 1 and constants != [inner]:
                    return False
        return True

    def _doubt_json_in_text(self, text: str, parts: list[Schema], key: str) -> None:
        """Python's SDK parses a string that holds JSON, if the argument may also have another type."""
        start = text.lstrip()[:5].rstrip()
        held = "null" if start == "null" else {"[": "array", "{": "object"}.get(start[:1])
        if held and any(held in self._types(part) for part in parts):
            try:
                json.loads(text)
            except (ValueError, RecursionError):
                return
            self.doubts[key] = f"{quoted_key(key)} is JSON inside a string, which the server may read as {held}"

    def _types(self, schema: Schema) -> set[str]:
        """Empty if the schema allows any."""
        named = schema.get("type")
        if isinstance(named, str):
            types = {named.lower()} & _TYPES
        else:
            listed = named if isinstance(named, list) else [_type_of(each) for each in _constants(schema)]
            self._spend(len(listed) // 4)
            types = {each for each in listed if isinstance(each, str)} & _TYPES
        return types | {"null"} if types and schema.get("nullable") else types

    def _joined(self, schema: Schema) -> list[Any]:
        """The schemas that apply as well as this one. A reference to another document is not followed."""
        joined = _list(schema, "allOf")
        if not (isinstance(reference := schema.get("$ref"), str) and reference.partition("/")[0] == "#"):
            return joined
        self._spend(1 + len(reference) // 16)
        target: Any = self._root
        for step in unquote(reference).split("/")[1:]:
            if isinstance(target, list):
                target = target[int(step)] if step.isdecimal() and len(step) < 9 and int(step) < len(target) else None
            else:
                target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
        return [target, *joined]

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise _too_complex()


def _too_complex() -> Unjudgeable:
    return Unjudgeable("comparing its arguments with the tool's schema would take too long")


@lru_cache(maxsize=128)
def _input_schema(definition: str) -> Schema:
    return _object(json.loads(definition), "inputSchema")


def _children(value: object) -> Iterator[tuple[Any, Any]]:
    return iter(value.items()) if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ())


def _schema_at(schema: Schema, step: str | int) -> object:
    if isinstance(step, int):
        first = _list(schema, "prefixItems") or _list(schema, "items")
        return first[step] if step < len(first) else schema.get("items")
    # A server's own regular expressions are never run, so a key that one might match has no known type.
    other = None if "patternProperties" in schema else schema.get("additionalProperties")
    return _object(schema, "properties").get(step, other)


def _constants(schema: object) -> list[Any]:
    if not isinstance(schema, dict):
        return []
    return [schema["const"]] if "const" in schema else _list(schema, "enum")


def _is_among(value: object, types: set[str]) -> bool:
    return (found := _type_of(value)) in types or (found == "integer" and "number" in types)


def _type_of(value: object) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    return {str: "string", bool: "boolean", int: "integer", list: "array", dict: "object"}.get(type(value), "null")


def _object(schema: Schema, word: str) -> Schema:
    return found if isinstance(found := schema.get(word), dict) else {}


def _list(schema: Schema, word: str) -> list[Any]:
    return found if isinstance(found := schema.get(word), list) else []
