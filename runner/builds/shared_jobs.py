"""Runs a few builds at a time, each once for all who ask for it meanwhile."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from formats.refusal import Refusal

MAX_WAITING = 64
Result = TypeVar("Result")


class SharedJobs:
    def __init__(self, at_once: int, seconds: float) -> None:
        self._at_once, self._seconds = at_once, seconds
        self._turns = asyncio.Semaphore(at_once)
        self._tasks: dict[str, asyncio.Task[Any]] = {}

    async def run(self, name: str, job: Callable[[], Awaitable[Result]]) -> Result:
        """The job goes on if its caller leaves, so that one who comes back finds the build in the cache."""
        if name not in self._tasks:
            if len(self._tasks) >= self._at_once + MAX_WAITING:
                raise _busy()
            self._tasks[name] = asyncio.create_task(self._in_turn(job))
            self._tasks[name].add_done_callback(lambda _: self._forget(name))
        result: Result = await asyncio.shield(self._tasks[name])
        return result

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _in_turn(self, job: Callable[[], Awaitable[Result]]) -> Result:
        has_begun = False
        try:
            async with asyncio.timeout(self._seconds) as limit, self._turns:
                has_begun = True
                limit.reschedule(asyncio.get_running_loop().time() + self._seconds)
                return await job()
        except TimeoutError:
            if not has_begun:
                raise _busy() from None
            sentence = f"The build took more than {self._seconds} seconds (HUB_RUNNER_BUILD_SECONDS). Try again later."
            raise Refusal(sentence, code="too_slow") from None

    def _forget(self, name: str) -> None:
        # asyncio logs a failure that nobody has looked at, and every caller may have left.
        if not (task := self._tasks.pop(name)).cancelled():
            task.exception()


def _busy() -> Refusal:
    return Refusal("The runner is busy with other builds (HUB_RUNNER_MAX_BUILDS). Try again later.", code="busy")
