"""Runs blocking work off the event loop."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from django.db import Error as DatabaseError
from django.db import connection

from core import open_files
from policy.failures.denial import Code, Denial

logger = logging.getLogger(__name__)

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Threads:
    """A pool for one kind of work, so that a slow issuer can't hold up the loading of a Session."""

    def __init__(self, name: str, size: int, *, for_each_party: int = 1, keep_connections: bool = True) -> None:
        self._executor = ThreadPoolExecutor(size, f"gateway-{name}")
        self._for_each_party, self._keep_connections = for_each_party, keep_connections
        self._shares: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    async def run(
        self, work: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Result:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._executor, self._guarded, partial(work, *args, **kwargs))

    async def run_for(self, party: Hashable, work: Callable[[], _Result]) -> _Result:
        """Gives the work for one party, such as a server's origin, only a few threads, so it can't fill the pool."""
        async with self._shares.setdefault(party, asyncio.Semaphore(self._for_each_party)):
            return await self.run(work)

    def _guarded(self, work: Callable[[], _Result]) -> _Result:
        try:
            # A kept connection is dead after a restart of the database.
            if connection.connection and not connection.is_usable():
                connection.close()
            return work()
        except DatabaseError as error:
            logger.warning("The Gateway could not use the database: %s", error)
            connection.close()
            if open_files.caused(error):
                raise Denial(Code.RATE_LIMITED, open_files.OUT_OF_FILES) from None
            raise Denial(Code.UNREACHABLE, "The Hub can't use its database just now.", try_again=True) from None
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
