"""Starts the timers and tasks that guard a request only after 20 to 40 ms, as most requests are over by then."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextvars import Context

# Timers start after one to two of these.
TICK_SECONDS = 0.02

Timers = Sequence[asyncio.TimerHandle | asyncio.Task[None]]
StartTimers = Callable[[], Timers]


class DelayedTimers:
    def __init__(self) -> None:
        self._new: set[StartTimers] = set()
        self._due: set[StartTimers] = set()
        self._started: dict[StartTimers, Timers] = {}
        self._is_ticking = False

    def add(self, start: StartTimers) -> None:
        self._new.add(start)
        if not self._is_ticking:
            self._tick()

    def remove(self, start: StartTimers) -> None:
        """Cancels the timers and tasks that `start` made, if it was called."""
        self._new.discard(start)
        self._due.discard(start)
        for timer in self._started.pop(start, ()):
            timer.cancel()

    def _tick(self) -> None:
        starting, self._due, self._new = self._due, self._new, set()
        self._is_ticking = bool(self._due)
        if self._is_ticking:
            # In a context of its own, or log lines would name whichever request came first.
            asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick, context=Context())
        for start in starting:
            self._started[start] = start()
