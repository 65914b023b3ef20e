"""Makes a server that keeps crashing wait before it starts again.

A crash counts against the Session whose process it was. A failed start also counts against that very handshake, which
would fail for anyone. So nothing that one Session sends can make another wait. A new digest or new values start afresh.
"""

from __future__ import annotations

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from formats.hosted.runner_api import Fault
from runner.faults import FaultError

FREE_FAILURES = 2
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 2, 60
# A process that lasted this long was not in a crash loop.
STEADY_SECONDS = 60
_FORGOTTEN_AFTER_SECONDS = 600
_MAX_RECORDS = 10_000


@dataclass(frozen=True)
class _Failures:
    count: int
    last_at: float
    how: str

    @property
    def next_try_at(self) -> float:
        doublings = min(self.count - FREE_FAILURES - 1, 10)
        return self.last_at + (min(FIRST_WAIT_SECONDS << doublings, LONGEST_WAIT_SECONDS) if doublings >= 0 else 0)


class BackOff:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._failures: OrderedDict[Hashable, _Failures] = OrderedDict()

    def check(self, *subjects: Hashable) -> None:
        known = (self._failures[each] for each in subjects if each in self._failures)
        worst = max(known, key=lambda each: each.next_try_at, default=None)
        if worst and (seconds := worst.next_try_at - self._clock()) > 0:
            raise FaultError(
                Fault.BACKING_OFF,
                f"The server has failed {worst.count} times in a row. {worst.how} Try again in {math.ceil(seconds)} s.",
            )

    def add_failure(self, how: str, *subjects: Hashable) -> None:
        """`how` is a sentence, such as "It exited with status 1." """
        now = self._clock()
        for subject in subjects:
            earlier = self._failures.pop(subject, None)
            count = earlier.count if earlier and now - earlier.last_at < _FORGOTTEN_AFTER_SECONDS else 0
            self._failures[subject] = _Failures(count + 1, now, how)
        while len(self._failures) > _MAX_RECORDS:
            self._failures.popitem(last=False)

    def forget(self, subject: Hashable) -> None:
        self._failures.pop(subject, None)
