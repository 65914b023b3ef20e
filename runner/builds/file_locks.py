"""Locks between all the runner processes that share a cache. The kernel releases those of one that is killed."""

from __future__ import annotations

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

_RETRY_SECONDS = 0.05


@contextmanager
def try_lock(path: Path, *, shared: bool = False) -> Iterator[bool]:
    """Says whether it got the lock. The file lasts only while someone holds it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        is_held = _take(descriptor, path, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        try:
            yield is_held
        finally:
            if is_held and _take(descriptor, path, fcntl.LOCK_EX):
                path.unlink()
    finally:
        os.close(descriptor)


@asynccontextmanager
async def lock(path: Path, *, shared: bool = False) -> AsyncIterator[None]:
    while True:
        with try_lock(path, shared=shared) as is_held:
            if is_held:
                yield
                return
        await asyncio.sleep(_RETRY_SECONDS)


def _take(descriptor: int, path: Path, kind: int) -> bool:
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        # The last holder may have deleted the file since it was opened here.
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False
