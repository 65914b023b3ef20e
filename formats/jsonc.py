"""Reads JSON with comments (JSONC), and edits it in place so that the rest of the text stays as it was."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from formats.json_files import describe_syntax_error

# An unclosed string or comment is matched as far as it goes, which keeps the scan linear.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT_OR_BOM = r"//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)|\ufeff"
_LAST_COMMA = r",(?=\s*+[}\]])"
_BETWEEN = re.compile(r"[\s,:]*")


@dataclass(frozen=True)
class _Member:
    """The offsets at which a member's name starts, its value starts, and its value ends."""

    start: int
    value: int
    end: int


def loads(text: str) -> dict[str, Any]:
    """The object that the text holds. The message of a ValueError can continue a sentence."""
    try:
        document = json.loads(_plain_json(text))
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON {describe_syntax_error(error)}") from None
    except RecursionError:
        raise ValueError("it nests too deeply") from None
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    return document


def put(text: str, path: Sequence[str], value: object) -> str:
    """Adds or replaces the member at `path`. The object that holds it must exist."""
    opening, members, closing = _object_at(text, path[:-1])
    newline = "\r\n" if "\r\n" in text else "\n"
    step = found[1] if (found := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else "  "
    margin = newline + step * len(path)
    written = json.dumps(value, indent=step, ensure_ascii=False).replace("\n", margin)
    if old := members.get(path[-1]):
        return text[: old.value] + written + text[old.end :]
    last = max((member.end for member in members.values()), default=opening + 1)
    comma = "," if members and "," not in blank_comments(text)[last:closing] else ""
    added = f"{margin}{json.dumps(path[-1])}: {written}{margin.removesuffix(step)}"
    return text[:last] + comma + text[last:closing].rstrip() + added + text[closing:]


def remove(text: str, path: Sequence[str]) -> str:
    _, members, _ = _object_at(text, path[:-1])
    gone, bare = members[path[-1]], blank_comments(text)
    start = len(bare[: gone.start].rstrip())
    # The member's line goes too, unless a comment ends the line before.
    before = text[:start] if text[start : gone.start].isspace() else text[: gone.start]
    if bare[gone.end :].lstrip().startswith(","):
        comma = bare.index(",", gone.end)
        return before + text[gone.end : comma] + text[comma + 1 :]
    if bare[start - 1] == ",":
        before = before[: start - 1] + before[start:]
    return before + text[gone.end :]


def blank_comments(text: str) -> str:
    """Blanks comments, and a byte order mark."""
    return blank_outside_strings(_COMMENT_OR_BOM, text)


def blank_last_commas(text: str) -> str:
    """Blanks each comma before a closing bracket, in text that has no comments."""
    return blank_outside_strings(_LAST_COMMA, text)


def blank_outside_strings(pattern: str, text: str) -> str:
    """Turns the pattern's matches outside JSON strings into spaces, so that all other text keeps its place."""
    return re.sub(f"({_STRING})|{pattern}", lambda found: found[1] or re.sub("[^\n]", " ", found[0]), text)


def _plain_json(text: str) -> str:
    return blank_last_commas(blank_comments(text))


def _object_at(text: str, path: Sequence[str]) -> tuple[int, dict[str, _Member], int]:
    """The offset of the object's opening brace, its members, and the offset of its closing brace."""
    plain, decoder = _plain_json(text), json.JSONDecoder()

    def next_token(at: int) -> int:
        found = _BETWEEN.match(plain, at)
        return found.end() if found else at

    opening = _object_at(text, path[:-1])[1][path[-1]].value if path else next_token(0)
    members, at = {}, next_token(opening + 1)
    while plain[at] != "}":
        name, after = decoder.raw_decode(plain, at)
        value = next_token(after)
        members[name] = _Member(at, value, end := decoder.raw_decode(plain, value)[1])
        at = next_token(end)
    return opening, members, at
