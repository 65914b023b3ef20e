"""Marks up a text before and after a change, as HTML in which no change can hide."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from formats.bounded_matcher import BoundedMatcher

# A deeper or longer-named part is shown as JSON, because every row would repeat its path.
MAX_PATH_DEPTH = 8
MAX_KEY_LENGTH = 64

# A version or a host name is one word.
_WORD = re.compile(r"\w+(?:[.-]\w+)*|.", re.DOTALL)
_PLAIN_KEY = re.compile(r"[\w$-]+", re.ASCII)
# Letters, marks and symbols that draw nothing: fillers, the blank Braille pattern and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_TAG_OFFSET = 0xE0000


@dataclass(frozen=True)
class Row:
    """One value before and after. A side on which the value is absent is empty."""

    label: SafeString
    before: SafeString
    after: SafeString
    changed: bool
    hides_text: bool


def revealed(text: str) -> SafeString:
    """The text as HTML, with each character that draws nothing spelled out."""
    return SafeString(
        "".join(
            format_html('<mark class="invisible">{}</mark>', _spelled(list(run))) if hides else escape("".join(run))
            for hides, run in groupby(text, is_invisible)
        )
    )


def compared(label: str, before: str, after: str) -> Row:
    old, new = _WORD.findall(before), _WORD.findall(after)
    left, right = [], []
    for is_same, removed, added in _segments(old, new):
        left.append(_marked("".join(removed), "" if is_same else "del"))
        right.append(_marked("".join(added), "" if is_same else "ins"))
    hides_text = any(map(is_invisible, after.replace("\t", "").replace("\r", "")))
    breakable = SafeString(escape(label).replace(".", ".<wbr>"))
    return Row(breakable, SafeString("".join(left)), SafeString("".join(right)), before != after, hides_text)


def compared_json(before: str | None, after: str) -> list[Row]:
    """A row for each value in either JSON text, by its path."""
    old, new = (dict(_values(json.loads(text))) if text else {} for text in (before, after))
    # With nothing before it, marking every word as new would only make it harder to read.
    old = old if before else new
    return [compared(path or "text", old.get(path, ""), new.get(path, "")) for path in sorted(old | new)]


def patch_lines(diff: str) -> list[tuple[str, SafeString]]:
    """Each line of a unified diff, with its class."""
    kinds = {"+": "added", "-": "removed", " ": "same"}
    return [(kinds.get(line[:1], "remark"), revealed(line)) for line in diff.split("\n") if line]


def _segments(old: list[str], new: list[str]) -> Iterator[tuple[bool, list[str], list[str]]]:
    """Both texts in pieces: whether a piece is the same in both, then its old words and its new ones."""
    start = _common_prefix_length(old, new)
    end = _common_prefix_length(old[start:][::-1], new[start:][::-1])
    head, tail = old[:start], old[len(old) - end :]
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    yield True, head, head
    matcher = BoundedMatcher(old, new, str.isspace, autojunk=False)
    # Marking the few words that two unlike texts share only makes both harder to read.
    if matcher.ratio() < 0.4:
        yield False, old, new
    else:
        for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            yield kind == "equal", old[old_start:old_end], new[new_start:new_end]
    yield True, tail, tail


def _common_prefix_length(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(old), len(new)))


def _marked(text: str, element: str) -> SafeString:
    return format_html("<{0}>{1}</{0}>", element, revealed(text)) if text and element else revealed(text)


def _values(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value and len(path) < MAX_PATH_DEPTH and max(map(len, value)) <= MAX_KEY_LENGTH:
        for key, inner in value.items():
            yield from _values(inner, (*path, key if _PLAIN_KEY.fullmatch(key) else json.dumps(key)))
    else:
        # A string keeps its quotes only where it could be taken for another kind of value.
        is_prose = isinstance(value, str) and re.match(r'(?!(true|false|null)$)[^-\d\[{"]', value)
        yield ".".join(path), str(value) if is_prose else json.dumps(value, ensure_ascii=False)


def is_invisible(character: str) -> bool:
    return character not in " \n" and (unicodedata.category(character)[0] in "CZ" or bool(_BLANK.match(character)))


def _spelled(run: list[str]) -> str:
    """Tag characters mirror ASCII, and models read them as the words that they spell."""
    parts = []
    for are_tags, points in groupby(map(ord, run), lambda point: 0x20 <= point - _TAG_OFFSET < 0x7F):
        if are_tags:
            parts.append("hidden text: " + "".join(chr(point - _TAG_OFFSET) for point in points))
        else:
            parts += [f"U+{point:04X}" for point in points]
    return " ".join(parts)
