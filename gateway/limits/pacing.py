"""Shares the event loop's time, so that work on one Session's large messages holds up no other Session's calls.

Such work is written as a generator that yields between slices, each of which takes a bounded time.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any, TypeVar

_Result = TypeVar("_Result")
# Yielding a function, in place of None, has it called in a thread. Use `in_thread` for that.
Sliced = Generator[Callable[[], Any] | None, Any, _Result]

# The most text that one slice gives to code in Python, or to a regular expression.
SLICE_BYTES = 32 * 1024
# After a slice, the loop is left to others for this part of the time that the slice took.
_REST_RATIO = 0.5
# A shorter rest is put off until more has added up, and a longer one is never needed.
_SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 0.002, 0.05

_thread = ThreadPoolExecutor(1, "gateway-slices")


def slices_of(data: bytes, size: int = SLICE_BYTES) -> Iterator[bytes]:
    return (data[start : start + size] for start in range(0, len(data), size))


def long_slice_next() -> None:
    """Yield this before a slice that is known to be long. Many quiet Sessions could otherwise run theirs in a row."""


def as_one_slice(work: Callable[[], _Result]) -> Sliced[_Result]:
    yield None
    return work()


def in_thread(work: Callable[[], _Result]) -> Sliced[_Result]:
    """For a part of sliced work that can't be sliced. What it raises is raised here, in the work that asked."""

    def outcome() -> tuple[Any, Exception | None]:
        try:
            return work(), None
        except Exception as error:
            return None, error

    result: _Result
    result, error = yield outcome
    if error:
        raise error
    return result


class Turns:
    """The queue of those who wait for a slice, and the time until which they must."""

    __slots__ = ("queue", "rest_until")

    def __init__(self) -> None:
        self.queue, self.rest_until = asyncio.Lock(), 0.0

    def add_rest(self, began: float, ended: float) -> None:
        rest_until = max(self.rest_until, began) + (ended - began) * (1 + _REST_RATIO)
        self.rest_until = min(rest_until, ended + _LONGEST_REST_SECONDS)


class Pacer:
    """Runs one Session's sliced work. A Session that has lately taken little of the loop's time never waits."""

    __slots__ = ("_of_process", "_of_session")

    def __init__(self, of_process: Turns) -> None:
        self._of_process, self._of_session = of_process, Turns()

    async def run(self, work: Sliced[_Result]) -> _Result:
        of_session, of_process, given = self._of_session, self._of_process, None
        while True:
            began = perf_counter()
            if of_session.rest_until - began > _SHORTEST_REST_SECONDS or of_session.queue.locked():
                # The Session's own queue comes first, so that it has one place in the process's however many calls.
                async with of_session.queue, of_process.queue:
                    await asyncio.sleep(of_process.rest_until - perf_counter())
                began = perf_counter()
            try:
                blocking = work.send(given)
            except StopIteration as finished:
                result: _Result = finished.value
                return result
            finally:
                of_session.add_rest(began, ended := perf_counter())
                of_process.add_rest(began, ended)
            if blocking is long_slice_next:
                of_session.rest_until, blocking = ended + _LONGEST_REST_SECONDS, None
            given = blocking and await self.run_in_thread(blocking)

    async def run_in_thread(self, work: Callable[[], _Result]) -> _Result:
        """For Python code that can't be sliced. The interpreter switches back to the loop while it runs."""
        async with self._of_session.queue:
            return await asyncio.get_running_loop().run_in_executor(_thread, work)
