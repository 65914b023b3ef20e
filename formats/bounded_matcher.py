"""difflib's matcher for strangers' text, at a cost that grows no faster than the text."""

from __future__ import annotations

from collections.abc import Callable
from difflib import Match, SequenceMatcher
from itertools import accumulate

_STEPS_PER_CHARACTER = 10


class BoundedMatcher(SequenceMatcher[str]):
    """Once its steps are spent it finds no more matches, which gives a longer diff, but a true one.

    difflib alone can take cubic time: more than 8 s for two files of 175 KB, or for two texts of 2,000 words.
    """

    # difflib's index from each item of `new` to its positions, without the items that it never searches by.
    b2j: dict[str, list[int]]

    def __init__(
        self, old: list[str], new: list[str], is_junk: Callable[[str], bool] | None = None, *, autojunk: bool = True
    ) -> None:
        super().__init__(is_junk, old, new, autojunk)
        self._steps_up_to = [0, *accumulate(1 + len(self.b2j.get(item, ())) for item in old)]
        self._steps_left = _STEPS_PER_CHARACTER * sum(map(len, old + new))

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        steps = self._steps_up_to[-1 if ahi is None else ahi] - self._steps_up_to[alo]
        if steps > self._steps_left:
            return Match(alo, blo, 0)
        self._steps_left -= steps
        return super().find_longest_match(alo, ahi, blo, bhi)
