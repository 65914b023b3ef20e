"""Threads for the jobs that wait for an outside party, shared out so that parties that hang can't take them all."""

from __future__ import annotations

import logging
import threading
from collections import Counter
from collections.abc import Callable, Hashable

logger = logging.getLogger(__name__)

MAX_THREADS = 32
THREADS_PER_PARTY = 4
# The threads past this number go only to a party that has none yet.
SHARED_THREADS = 16

_Work = Callable[[], None]


class PerPartyPool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, dict[Hashable, _Work]] = {}

    def submit(self, party: Hashable, key: Hashable, work: _Work) -> None:
        """Returns at once. Work that is already waiting under the same key is not queued again."""
        with self._lock:
            self._waiting.setdefault(party, {})[key] = work
            self._start_waiting_work()

    def _start_waiting_work(self) -> None:
        while self._waiting:
            party = min(self._waiting, key=self._running.__getitem__)
            own, total = self._running[party], self._running.total()
            if own >= THREADS_PER_PARTY or total >= (SHARED_THREADS if own else MAX_THREADS):
                return
            # Taken out and put back at the end, so that parties with equal shares take turns.
            queue = self._waiting.pop(party)
            work = queue.pop(next(iter(queue)))
            if queue:
                self._waiting[party] = queue
            threading.Thread(target=self._run, args=[party, work], name="outside job", daemon=True).start()
            self._running[party] += 1

    def _run(self, party: Hashable, work: _Work) -> None:
        try:
            work()
        except Exception:
            logger.exception("A job's thread failed.")
        finally:
            with self._lock:
                self._running -= Counter([party])
                self._start_waiting_work()
