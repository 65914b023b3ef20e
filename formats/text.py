"""Checks and quotes the short text that people, packages and servers give the Hub."""

from __future__ import annotations

import re

from formats.refusal import Refusal

# Controls, line separators, lone surrogates, and the marks that reorder what follows them.
_NOT_IN_A_LINE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def is_one_line(text: str) -> bool:
    return not _NOT_IN_A_LINE.search(text)


def quoted_line(text: str, limit: int = 200) -> str:
    """Shortens a stranger's text and escapes its control characters, so that a message can safely include it."""
    line = _NOT_IN_A_LINE.sub(lambda found: ascii(found[0])[1:-1], text[: limit + 1])
    return line if len(line) <= limit else line[: limit - 1] + "…"


def clean_name(text: str, what: str, *, field: str = "name", limit: int = 80) -> str:
    name = text.strip()
    if not 1 <= len(name) <= limit or not is_one_line(name):
        raise Refusal(f"{what} must be one line of 1 to {limit} characters.", field=field)
    return name


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
