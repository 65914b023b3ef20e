"""A unified diff of strangers' text, at a cost that grows no faster than the text."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import accumulate

from formats.text import counted, quoted_line

MAX_DIFF_LINES = 1000
MAX_LINE_LENGTH = 4000
_STEPS_PER_CHARACTER = 10


class _Matcher(SequenceMatcher[str]):
    """difflib can take cubic time. Out of steps, this one finds no more matches: a longer diff, but a true one."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        repeats = Counter(new)
        # difflib never searches by a line that makes up more than 1% of a long text.
        searched = {line: count for line, count in repeats.items() if count <= max(len(new) // 100 + 1, 200)}
        self._steps_up_to = [0, *accumulate(1 + searched.get(line, 0) for line in old)]
        self._steps_left = _STEPS_PER_CHARACTER * sum(map(len, old + new))

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        steps = self._steps_up_to[-1 if ahi is None else ahi] - self._steps_up_to[alo]
        if steps > self._steps_left:
            return Match(alo, blo, 0)
        self._steps_left -= steps
        return super().find_longest_match(alo, ahi, blo, bhi)


def unified_diff(old: str, new: str) -> str:
    """The hunks, without file names, and with control characters spelled out."""
    lines = list(_hunks(io.StringIO(old).readlines(), io.StringIO(new).readlines()))
    shown = [quoted_line(line.expandtabs(4), MAX_LINE_LENGTH) for line in lines[:MAX_DIFF_LINES]]
    if len(lines) > MAX_DIFF_LINES:
        shown.append(f"… and {counted(len(lines) - MAX_DIFF_LINES, 'more line')}.")
    return "\n".join(shown)


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for group in _Matcher(old, new).get_grouped_opcodes():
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
