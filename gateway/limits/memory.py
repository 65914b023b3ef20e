"""Bounds the bytes of requests and replies that the Gateway holds at once, for each Session and for the process."""

from __future__ import annotations

from policy.failures.denial import Code, Denial

SESSION_BYTES = 64 * 2**20
PROCESS_BYTES = 512 * 2**20
# Smaller messages are not counted, so that ordinary calls go on when a budget is used up.
UNCOUNTED_BYTES = 16 * 1024


class Budget:
    __slots__ = ("_limit", "_whose", "_within", "held")

    def __init__(self, limit: int, whose: str, within: Budget | None = None) -> None:
        self._limit, self._whose, self._within, self.held = limit, whose, within, 0

    def add(self, size: int) -> None:
        """A negative size gives bytes back."""
        if size > 0 and self.held + size > self._limit:
            sentence = f"{self._whose} may hold {self._limit // 2**20} MiB of requests and unread replies at once"
            raise Denial(Code.RATE_LIMITED, f"{sentence}, and that is used up.", try_again=True)
        if self._within:
            self._within.add(size)
        self.held += size


class Reservation:
    """The part of a Budget that one request or reply holds."""

    __slots__ = ("_budget", "_size")

    def __init__(self, budget: Budget) -> None:
        self._budget, self._size = budget, 0

    def resize(self, size: int) -> None:
        if size <= UNCOUNTED_BYTES:
            size = 0
        if size != self._size:
            self._budget.add(size - self._size)
            self._size = size
