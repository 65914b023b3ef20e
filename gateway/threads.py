"""Runs blocking work off the event loop."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar

from django.db import Error as DatabaseError
from django.db import connection

from policy.denial import Code, Denial

logger = logging.getLogger(__name__)

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Threads:
    """Each kind of work has its own, so that a slow issuer can't hold up a token check."""

    def __init__(self, name: str, size: int, *, keep_connections: bool = True) -> None:
        self._executor = ThreadPoolExecutor(size, f"gateway-{name}")
        self._keep_connections = keep_connections

    async def run(
        self, work: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Result:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._executor, self._guarded, partial(work, *args, **kwargs))

    def _guarded(self, work: Callable[[], _Result]) -> _Result:
        try:
            # A kept connection is dead after a restart of the database.
            if connection.connection and not connection.is_usable():
                connection.close()
            return work()
        except DatabaseError as error:
            logger.warning("The Gateway could not use the database: %s", error)
            connection.close()
            raise Denial(Code.UNREACHABLE, "The Hub can't use its database just now: try again.") from None
        finally:
            if not self._keep_connections:
                connection.close()


class SharedWork:
    """Callers that need the same thing at once wait for one run of it, which outlives any of them."""

    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Task[Any]] = {}

    async def once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, _Result]]) -> _Result:
        return await asyncio.shield(self.start(key, work))

    def start(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, _Result]]) -> asyncio.Task[_Result]:
        task = self._running.get(key)
        if task is None or task.done():
            task = self._running[key] = asyncio.create_task(work())
            task.add_done_callback(partial(self._finished, key))
        return task

    def _finished(self, key: Hashable, task: asyncio.Task[Any]) -> None:
        if self._running.get(key) is task:
            del self._running[key]
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, Denial):
            logger.error("The Gateway's background work failed.", exc_info=error)
