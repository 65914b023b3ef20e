"""Compares arguments with a tool's pinned schema, for the keys and types that a lenient server would mend.

It is no validator: a missing argument, or one out of range, means the same to the Hub as to the server.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from formats.refusal import FieldPath, path_text
from policy.call_rules.arguments import Unjudgeable, folded, quoted_key
from policy.call_rules.schema_keywords import (
    Schema,
    allowed_types,
    constants_of,
    list_at,
    object_at,
    schema_at,
    target_of,
    type_of,
)

# A schema is the server's text, and its unions and references can multiply without end.
MAX_STEPS = 100_000
_UNIONS = ("anyOf", "oneOf")


def check_against_schema(arguments: dict[str, Any], definition: str) -> dict[str, str]:
    """Raises Unjudgeable. Returns, by key, clauses about values that matter only to a condition that reads them."""
    root = _input_schema(definition)
    comparison = _Comparison(root)
    try:
        comparison.check_keys(arguments, [root], ())
        if wrong := comparison.contradiction(arguments, root, ()):
            raise Unjudgeable(str(wrong))
    except RecursionError:
        raise _too_complex() from None
    return comparison.doubts


def argument_names(definition: str) -> set[str]:
    root = _input_schema(definition)
    try:
        return {name for part in _Comparison(root).parts([root]) for name in object_at(part, "properties")}
    except Unjudgeable:
        return set()


class _WrongType(NamedTuple):
    path: FieldPath
    found: str
    wanted: set[str]

    def __str__(self) -> str:
        wanted = " or ".join(sorted(self.wanted))
        return f"{quoted_key(path_text(self.path))} has the type {self.found}, but the tool's schema says {wanted}"


class _Comparison:
    def __init__(self, root: Schema) -> None:
        self.doubts: dict[str, str] = {}
        self._root, self._steps = root, 0
        # By the ids of schemas, since the items of a list all ask about the same ones.
        self._known_types: dict[int, set[str]] = {}
        self._known_targets: dict[int, object] = {}

    def parts(self, schemas: list[Any]) -> list[Schema]:
        """Every schema that could apply to one value, through references, unions and conditionals."""
        found: dict[int, Schema] = {}
        waiting = list(schemas)
        while waiting:
            self._spend(1)
            if isinstance(schema := waiting.pop(), dict) and id(schema) not in found:
                found[id(schema)] = schema
                waiting += self._joined(schema)
                waiting += [each for word in _UNIONS for each in list_at(schema, word)]
                waiting += [schema[word] for word in ("then", "else") if word in schema]
        return list(found.values())

    def check_keys(self, value: object, schemas: list[Any], path: FieldPath) -> None:
        if not (parts := self.parts(schemas)):
            return
        if isinstance(value, dict):
            names = {name for part in parts for name in object_at(part, "properties")}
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
                self.check_keys(inner, [schema_at(part, step) for part in parts], (*path, step))

    def contradiction(
        self, value: object, schema: object, path: FieldPath, within: tuple[int, ...] = ()
    ) -> _WrongType | None:
        """The first value of a wrong type. `within` stops a schema that refers to itself."""
        self._spend(1)
        if not isinstance(schema, dict) or id(schema) in within:
            return None
        within, types, found = (*within, id(schema)), self._types(schema), type_of(value)
        if path and types and found not in types and not (found == "integer" and "number" in types):
            return _WrongType(path, found, types)
        for joined in self._joined(schema):
            if wrong := self.contradiction(value, joined, path, within):
                return wrong
        for word in _UNIONS:
            if word in schema and (wrong := self._contradiction_of_all(value, list_at(schema, word), path, within)):
                return wrong
        for step, inner in _children(value) if found in ("object", "array") else ():
            if wrong := self.contradiction(inner, schema_at(schema, step), (*path, step)):
                # Some clients send null for each optional argument that they leave out.
                if inner is not None or isinstance(step, int) or step in list_at(schema, "required"):
                    return wrong
                self._spend(2 + len(list_at(schema, "required")) // 20)
                self.doubts[step] = str(wrong)
        return None

    def _contradiction_of_all(
        self, value: object, choices: list[Any], path: FieldPath, within: tuple[int, ...]
    ) -> _WrongType | None:
        meant = [each for each in choices if self._could_be_meant(value, each)] if isinstance(value, dict) else []
        found = []
        for choice in meant or choices:
            if not (wrong := self.contradiction(value, choice, path, within)):
                return None
            found.append(wrong)
        if not found:
            return None
        deepest = max(found, key=lambda each: len(each.path))
        return deepest._replace(wanted=set().union(*(each.wanted for each in found if each.path == deepest.path)))

    def _could_be_meant(self, value: dict[str, Any], choice: object) -> bool:
        """A server picks one of a union's objects by its required keys and its constants, whatever the other types."""
        for part in (choice, *self._joined(choice)) if isinstance(choice, dict) else ():
            properties, required = object_at(part, "properties"), list_at(part, "required")
            self._spend(1 + (len(required) + len(value)) // 4)
            if (types := self._types(part)) and "object" not in types:
                return False
            if any(isinstance(name, str) and name not in value for name in required):
                return False
            for key, inner in value.items():
                if len(constants := constants_of(properties.get(key))) == 1 and constants != [inner]:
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
        if id(schema) not in self._known_types:
            self._known_types[id(schema)] = allowed_types(schema)
        return self._known_types[id(schema)]

    def _joined(self, schema: Schema) -> list[Any]:
        """The schemas that apply as well as this one."""
        if "$ref" not in schema:
            return list_at(schema, "allOf")
        if id(schema) not in self._known_targets:
            self._known_targets[id(schema)] = target_of(schema["$ref"], self._root)
        return [self._known_targets[id(schema)], *list_at(schema, "allOf")]

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise _too_complex()


def _too_complex() -> Unjudgeable:
    return Unjudgeable("comparing its arguments with the tool's schema would take too long")


@lru_cache(maxsize=128)
def _input_schema(definition: str) -> Schema:
    return object_at(json.loads(definition), "inputSchema")


def _children(value: object) -> Iterator[tuple[Any, Any]]:
    return iter(value.items()) if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ())
