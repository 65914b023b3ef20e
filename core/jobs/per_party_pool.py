"""Keeps one party that stalls from taking every thread of a pool."""

from __future__ import annotations

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable

THREADS_PER_PARTY = 4


class PerPartyPool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._busy: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, OrderedDict[Hashable, Callable[[], None]]] = {}

    def run(self, party: Hashable, key: Hashable, work: Callable[[], None]) -> None:
        """If the lane is full this returns at once, and one of its threads does the work. A key waits only once."""
        with self._lock:
            self._waiting.setdefault(party, OrderedDict())[key] = work
            if self._busy[party] == THREADS_PER_PARTY:
                return
            self._busy[party] += 1
        try:
            while following := self._next_or_leave(party):
                following()
        except BaseException:
            with self._lock:
                self._busy[party] -= 1
            raise

    def _next_or_leave(self, party: Hashable) -> Callable[[], None] | None:
        with self._lock:
            if waiting := self._waiting.get(party):
                return waiting.popitem(last=False)[1]
            self._waiting.pop(party, None)
            self._busy -= Counter([party])
            return None
