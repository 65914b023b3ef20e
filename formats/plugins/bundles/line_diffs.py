"""Writes a unified diff of strangers' text, within limits on its cost and its length."""

from __future__ import annotations

import io
from collections.abc import Iterator

from formats.bounded_matcher import BoundedMatcher
from formats.text import counted, quoted_line

MAX_DIFF_LINES = 1000
MAX_LINE_LENGTH = 4000


def unified_diff(old: str, new: str) -> str:
    """The hunks, without file names, and with control characters spelled out."""
    lines = list(_hunks(io.StringIO(old).readlines(), io.StringIO(new).readlines()))
    shown = [quoted_line(line.expandtabs(4), MAX_LINE_LENGTH) for line in lines[:MAX_DIFF_LINES]]
    if len(lines) > MAX_DIFF_LINES:
        shown.append(f"… and {counted(len(lines) - MAX_DIFF_LINES, 'more line')}.")
    return "\n".join(shown)


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for group in BoundedMatcher(old, new).get_grouped_opcodes():
        yield f"@@ -{_span(group[0][1], group[-1][2])} +{_span(group[0][3], group[-1][4])} @@"
        for tag, old_start, old_end, new_start, new_end in group:
            yield from _marked(" " if tag == "equal" else "-", old[old_start:old_end])
            if tag != "equal":
                yield from _marked("+", new[new_start:new_end])


def _span(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line.removesuffix("\n")
        if not line.endswith("\n"):
            yield "\\ No newline at end of file"
