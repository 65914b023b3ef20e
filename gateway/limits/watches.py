"""Starts the timers and tasks that guard a request only after 20 to 40 ms, as most requests are over by then."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextvars import Context

# A watch starts after one to two of these.
TICK_SECONDS = 0.02

Guards = Sequence[asyncio.TimerHandle | asyncio.Task[None]]
Watch = Callable[[], Guards]


class Watches:
    def __init__(self) -> None:
        self._new: set[Watch] = set()
        self._due: set[Watch] = set()
        self._started: dict[Watch, Guards] = {}
        self._is_ticking = False

    def add(self, watch: Watch) -> None:
        self._new.add(watch)
        if not self._is_ticking:
            self._tick()

    def remove(self, watch: Watch) -> None:
        """Cancels the watch's timers and tasks, if they were started."""
        self._new.discard(watch)
        self._due.discard(watch)
        for guard in self._started.pop(watch, ()):
            guard.cancel()

    def _tick(self) -> None:
        starting, self._due, self._new = self._due, self._new, set()
        self._is_ticking = bool(self._due)
        if self._is_ticking:
            # In a context of its own, or log lines would name whichever request came first.
            asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick, context=Context())
        for watch in starting:
            self._started[watch] = watch()
