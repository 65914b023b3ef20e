"""Editing JSON with comments, as editors' settings are, in place: the rest of the text stays as it was."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

# Strings are matched only to be stepped over.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)|\ufeff")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])")
_BETWEEN = re.compile(r"[\s,:]*")


@dataclass(frozen=True)
class _Member:
    start: int
    value: int
    end: int


def loads(text: str) -> dict[str, Any]:
    try:
        document = json.loads(_strict(text))
    except RecursionError:
        raise ValueError("it nests too deeply") from None
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    return document


def put(text: str, path: Sequence[str], value: object) -> str:
    """Sets a member of an object that is there already."""
    opening, members, closing = _object_at(text, path[:-1])
    newline = "\r\n" if "\r\n" in text else "\n"
    step = found[1] if (found := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else "  "
    margin = newline + step * len(path)
    written = json.dumps(value, indent=step, ensure_ascii=False).replace("\n", margin)
    if old := members.get(path[-1]):
        return text[: old.value] + written + text[old.end :]
    last = max((member.end for member in members.values()), default=opening + 1)
    comma = "," if members and "," not in _blanked(_COMMENT, text)[last:closing] else ""
    added = f"{margin}{json.dumps(path[-1])}: {written}{margin.removesuffix(step)}"
    return text[:last] + comma + text[last:closing].rstrip() + added + text[closing:]


def remove(text: str, path: Sequence[str]) -> str:
    _, members, _ = _object_at(text, path[:-1])
    gone, bare = members[path[-1]], _blanked(_COMMENT, text)
    start = len(bare[: gone.start].rstrip())
    # Its line goes too, unless a comment ends the line before.
    before = text[:start] if text[start : gone.start].isspace() else text[: gone.start]
    if bare[gone.end :].lstrip().startswith(","):
        comma = bare.index(",", gone.end)
        return before + text[gone.end : comma] + text[comma + 1 :]
    if bare[start - 1] == ",":
        before = before[: start - 1] + before[start:]
    return before + text[gone.end :]


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Every character keeps its place."""
    return pattern.sub(lambda found: found[1] or re.sub("[^\n]", " ", found[0]), text)


def _strict(text: str) -> str:
    return _blanked(_LAST_COMMA, _blanked(_COMMENT, text))


def _object_at(text: str, path: Sequence[str]) -> tuple[int, dict[str, _Member], int]:
    """Where it opens, its members, and where it closes."""
    strict, decoder = _strict(text), json.JSONDecoder()

    def next_token(at: int) -> int:
        found = _BETWEEN.match(strict, at)
        return found.end() if found else at

    opening = _object_at(text, path[:-1])[1][path[-1]].value if path else next_token(0)
    members, at = {}, next_token(opening + 1)
    while strict[at] != "}":
        name, after = decoder.raw_decode(strict, at)
        value = next_token(after)
        members[name] = _Member(at, value, end := decoder.raw_decode(strict, value)[1])
        at = next_token(end)
    return opening, members, at
