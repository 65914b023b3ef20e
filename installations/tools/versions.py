"""One version of a tool's definition or of a server's instructions, and the hash by which it is pinned."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from formats.json_text import without_half_surrogates
from formats.text import is_one_line
from policy.masking import Mask

TOOL, INSTRUCTIONS = "tool", "instructions"
INSTRUCTIONS_NAME = "(instructions)"
MAX_NAME_LENGTH = 256
# In one list.
MAX_TOOLS = 5000
# Of one tool or of the instructions, in what passes the Gateway.
MAX_DEFINITION_BYTES = 1024 * 1024

# JSON Schema's keywords, by what they hold. Anything else, such as a default, is data and keeps its order.
_SETS = frozenset(["required", "type", "enum", "anyOf", "oneOf", "allOf"])
_SETS_BY_NAME = frozenset(["dependentRequired", "dependencies"])
SCHEMAS_BY_NAME = frozenset(["properties", "patternProperties", "$defs", "definitions", "dependentSchemas"])
SCHEMAS = frozenset(
    {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "contentSchema"}
    | {"additionalProperties", "unevaluatedProperties", "propertyNames"}
    | {"anyOf", "oneOf", "allOf", "not", "if", "then", "else"}
)
_as_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


@dataclass(frozen=True)
class ToolVersion:
    kind: str
    name: str
    sha256: str
    # The JSON text that was hashed.
    definition: str
    read_only: bool = False
    destructive: bool = True

    @classmethod
    def of_tool(cls, tool: object, mask: Mask) -> ToolVersion | None:
        """None for what no agent could call by name."""
        return cls.of(TOOL, name, tool, mask) if (name := name_of(tool)) else None

    @classmethod
    def of_instructions(cls, instructions: object, mask: Mask) -> ToolVersion:
        # Wrapped, so that it can never hash like a tool.
        shown = instructions if isinstance(instructions, str) else [instructions]
        return cls.of(INSTRUCTIONS, INSTRUCTIONS_NAME, shown, mask)

    @classmethod
    def of(cls, kind: str, name: str, shown: object, mask: Mask) -> ToolVersion:
        text = without_half_surrogates(canonical_json(shown).encode())
        if (masked := mask.json(text)) is not text:
            # Masking may have changed the order of keys or of a set.
            text = canonical_json(json.loads(masked)).encode()
        return cls(kind, name, hashlib.sha256(text).hexdigest(), text.decode(), *hints_of(shown))


def hints_of(tool: object) -> tuple[bool, bool]:
    """Whether a tool is read-only, and whether it is destructive. One that says both is taken at its worst."""
    annotations = tool.get("annotations") if isinstance(tool, dict) else None
    hints = annotations if isinstance(annotations, dict) else {}
    read_only = hints.get("readOnlyHint") is True and hints.get("destructiveHint") is not True
    return read_only, not read_only and hints.get("destructiveHint") is not False


def name_of(tool: object) -> str | None:
    name = tool.get("name") if isinstance(tool, dict) else None
    return name if isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH and is_one_line(name) else None


def canonical_json(shown: object) -> str:
    """The same text for every order of keys, and of the lists that JSON Schema treats as sets."""
    if isinstance(shown, dict):
        shown = shown | {key: _in_order(shown[key]) for key in ("inputSchema", "outputSchema") if key in shown}
    return _as_json(shown)


def _in_order(schema: Any) -> Any:
    if type(schema) is list:
        return [_in_order(each) for each in schema]
    if type(schema) is not dict:
        return schema
    ordered = dict(schema)
    for keyword, value in schema.items():
        if keyword in SCHEMAS:
            ordered[keyword] = value = _in_order(value)
        if type(value) is list:
            if keyword in _SETS and not (keyword == "enum" and _labels_its_enum(schema)):
                ordered[keyword] = _sorted(value)
        elif type(value) is dict and (keyword in SCHEMAS_BY_NAME or keyword in _SETS_BY_NAME):
            ordered[keyword] = {
                name: _sorted(each) if type(each) is list and keyword in _SETS_BY_NAME else _in_order(each)
                for name, each in value.items()
            }
    return ordered


def _labels_its_enum(schema: dict[str, Any]) -> bool:
    """Extensions such as enumNames label the values by position, so there the order has a meaning."""
    return any(key != "enum" and "enum" in key.lower() for key in schema)


def _sorted(values: list[Any]) -> list[Any]:
    return sorted(values) if all(type(each) is str for each in values) else sorted(values, key=_as_json)
