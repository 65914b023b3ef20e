"""Lets a page or API request wait for an outside party without holding up other requests.

Only a few requests run at once, each with a turn. Inside `waiting_for`, a request has given its turn to the next one.
"""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from django.db import connection

from formats.refusal import Refusal
from formats.text import quoted_line

# For each process. A waiting request keeps its thread.
MAX_WAITING_FOR_ONE_PARTY = 32
MAX_WAITING = 128
# Once half of the places are taken, the rest go to parties with few waiting, so several that hang can't take them all.
MAX_WAITING_FOR_ONE_PARTY_WHEN_BUSY = 4


class TooManyWaiting(Refusal):
    status = 503
    code = "unavailable"


class Turn(Protocol):
    def acquire(self) -> object: ...
    def release(self) -> object: ...


class _ThisThread(threading.local):
    turn: Turn | None = None


_this_thread = _ThisThread()
_lock = threading.Lock()
_waiting: Counter[str] = Counter()


@contextmanager
def holding(turn: Turn) -> Iterator[None]:
    """Marks this thread as serving a request that has acquired `turn`, and releases the turn at the end."""
    _this_thread.turn = turn
    try:
        yield
    finally:
        _this_thread.turn = None
        turn.release()


@contextmanager
def waiting_for(party: str) -> Iterator[None]:
    """Goes around any wait for the network. `party` is an origin, or other words that a person may be shown.

    In a request it raises `TooManyWaiting` before the wait begins, if the party has used up its share. Jobs and the
    Gateway have limits of their own, and only give up their PostgreSQL connection here. Calls may be nested.

    A request needs a turn again to leave the block. So take any lock that other requests wait for inside the block,
    never around it: those requests could hold every turn, and none would ever go on.
    """
    if connection.in_atomic_block:
        # The turn is kept: the requests that would take it may be waiting for this transaction's locks.
        yield
        return
    connection.close_if_unusable_or_obsolete()
    if (turn := _this_thread.turn) is None:
        yield
        return
    with _counted(party):
        _this_thread.turn = None
        turn.release()
        try:
            yield
        finally:
            turn.acquire()
            _this_thread.turn = turn


@contextmanager
def _counted(party: str) -> Iterator[None]:
    with _lock:
        total = _waiting.total()
        share = MAX_WAITING_FOR_ONE_PARTY if total < MAX_WAITING // 2 else MAX_WAITING_FOR_ONE_PARTY_WHEN_BUSY
        if _waiting[party] >= share:
            raise TooManyWaiting(f"Too many requests are waiting for {quoted_line(party)}: try again in a moment.")
        if total >= MAX_WAITING:
            raise TooManyWaiting("Too many requests are waiting for other services: try again in a moment.")
        _waiting[party] += 1
    try:
        yield
    finally:
        with _lock:
            _waiting[party] -= 1
            if not _waiting[party]:
                del _waiting[party]
