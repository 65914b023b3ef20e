"""Fills in the arguments and variables that a server.json describes for a package."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from formats.hosted.program import ProgramSecret
from formats.hosted.values.secret_names import key_for, title_for
from formats.hosted.values.value_kinds import is_a_path
from formats.json_values import line_of, list_of, object_of, text_of
from formats.text import quoted_line

_VARIABLE = re.compile(r"(?<!\$)\{([\w.-]{1,64})\}")
_MAX_CHOICES = 100
_MAX_VARIABLES = 20
# Anything longer is refused as an argument and as a variable.
_MAX_VALUE_LENGTH = 10_000


@dataclass(frozen=True)
class PackageInput:
    """Something that the publisher leaves to the package's user."""

    name: str
    description: str
    default: str
    choices: list[str]
    is_secret: bool
    is_required: bool


def member(described: Mapping[str, Any], name: str) -> Any:
    """Early server.json files spell isSecret as is_secret."""
    return described.get(name, described.get(re.sub("([A-Z])", r"_\1", name).lower()))


@dataclass
class Filler:
    """`given` has values for plain inputs, and `wanted` names the optional secrets to ask Installations for."""

    given: Mapping[str, str] = field(repr=False)
    wanted: Collection[str]
    inputs: dict[str, PackageInput] = field(default_factory=dict)
    secrets: dict[str, ProgramSecret] = field(default_factory=dict)
    left_out: list[PackageInput] = field(default_factory=list)

    def variable(self, described: dict[str, Any]) -> dict[str, str]:
        """The variable with its plain value, or nothing if it is a secret or is left out."""
        name = text_of(described.get("name"))
        parts = self._parts(name, described)
        if parts is None:
            return {}
        if any(isinstance(part, PackageInput) and part.is_secret for part in parts):
            self._declare(name, env=name)
            return {}
        return {name: "".join(map(self._text, parts))}

    def argument(self, described: dict[str, Any]) -> list[str]:
        flag = text_of(described.get("name")) if described.get("type") == "named" else ""
        flag = flag if flag.startswith("-") or not flag else f"--{flag}"
        is_a_switch = bool(flag) and described.get("format") == "boolean"
        has_no_value = not any(_as_text(member(described, name)) for name in ("value", "default", "valueHint"))
        is_only_a_flag = described.keys() <= {"type", "name"} or (is_a_switch and member(described, "isRequired"))
        if flag and has_no_value and is_only_a_flag:
            return [flag]
        name = flag or text_of(member(described, "valueHint") or described.get("name")) or "argument"
        parts = self._parts(name, described)
        value = "".join(map(self._text, parts or []))
        if is_a_switch and value.lower() in ("true", "false"):
            return [flag] if value.lower() == "true" else []
        return [] if parts is None else [flag, value] if flag else [value]

    def _parts(self, name: str, described: dict[str, Any]) -> list[str | PackageInput] | None:
        """The value's fixed text, and the inputs that have no value yet. None if it is optional and has none."""
        template, variables = _as_text(described.get("value")), object_of(described.get("variables"))
        if not template or (member(described, "isSecret") and not variables):
            pieces: list[str | PackageInput] = [self._input(name, described)]
        else:
            inherited = {"isRequired": member(described, "isRequired") is not False}
            inherited |= {"isSecret": True} if member(described, "isSecret") else {}
            pieces = [
                self._input(piece, object_of(variables.get(piece)), **inherited) if index % 2 else piece
                for index, piece in enumerate(_VARIABLE.split(template, _MAX_VARIABLES))
            ]
        parts = [self._value(each) or each if isinstance(each, PackageInput) else each for each in pieces]
        lacking = [each for each in parts if isinstance(each, PackageInput)]
        if lacking and not any(each.is_required or each.name in self.wanted for each in lacking):
            self.left_out += lacking
            return None
        return parts

    def _input(self, name: str, described: dict[str, Any], **inherited: bool) -> PackageInput:
        is_secret = bool(member(described, "isSecret") or inherited.get("isSecret"))
        required, description = member(described, "isRequired"), line_of(described.get("description"), 300)
        if required is None:
            # The schema's default is optional, but a secret without the flag is mostly meant to be needed.
            says_optional = re.match(r"\W*optional\b", description, re.IGNORECASE)
            required = inherited.get("isRequired", is_secret and not says_optional)
        choices = [line_of(_as_text(each), 200) for each in list_of(described.get("choices"))[:_MAX_CHOICES]]
        default = _as_text(described.get("value")) or _as_text(described.get("default"))
        if is_secret or (is_a_path(default) and not required):
            default = ""
        elif not default and required and len(choices) == 1:
            default = choices[0]
        name = quoted_line(name, 128)
        found = PackageInput(name, description, default, list(filter(None, choices)), is_secret, bool(required))
        self.inputs.setdefault(name, found)
        return found

    def _value(self, asked: PackageInput) -> str:
        return "" if asked.is_secret else self.given.get(asked.name, "").strip() or asked.default

    def _text(self, part: str | PackageInput) -> str:
        """A plain input that has no value stays a placeholder, of which a secret is made later."""
        if isinstance(part, str):
            return part
        return f"{{{self._declare(part.name)}}}" if part.is_secret else f"${{{key_for(part.name, ())}}}"

    def _declare(self, name: str, env: str = "") -> str:
        key = key_for(name, self.secrets)
        self.secrets[key] = ProgramSecret(key, title_for(name), env)
        return key


def _as_text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value) if isinstance(value, int | float) else ""
    return text[:_MAX_VALUE_LENGTH]
