"""The builds on disk, which several runner processes may share.

builds/KEY/tree is what a server sees, and builds/KEY/record.json has its hash. Each is made under work/ and then
renamed into place, so a build is there whole or not at all.
"""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from formats.refusal import Refusal
from runner.builds import trees
from runner.builds.file_locks import lock, try_lock

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Record:
    sha256: str
    size: int


class Cache:
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder, self._max_bytes = folder, max_bytes
        self._builds, self._work, self._locks = folder / "builds", folder / "work", folder / "locks"
        # Each build's fingerprint from when this process last read all of its files.
        self._verified: dict[str, int] = {}

    def tree(self, key: str) -> Path:
        return self._builds / key / "tree"

    def in_use(self, key: str) -> AbstractAsyncContextManager[None]:
        """Keeps the build from being evicted."""
        return lock(self._lock_file(key), shared=True)

    def building(self, key: str) -> AbstractAsyncContextManager[None]:
        return lock(self._lock_file(f"{key}.building"))

    def mark_as_run(self, key: str) -> None:
        # A full disk is no reason to keep a server from starting.
        with suppress(OSError):
            (self._builds / key / "ran").touch()

    def is_intact(self, key: str) -> bool:
        if not (record := self._record(key)):
            return False
        with suppress(OSError):
            fingerprint = trees.fingerprint(self.tree(key))
            if self._verified.get(key) == fingerprint or trees.content_hash(self.tree(key)) == record.sha256:
                self._verified[key] = fingerprint
                return True
        logger.warning("The files of the cached build %s have changed. It will not run until it is built again.", key)
        return False

    @asynccontextmanager
    async def work_folder(self) -> AsyncIterator[Path]:
        name = secrets.token_hex(8)
        async with lock(self._lock_file(name)):
            (folder := self._work / name).mkdir()
            try:
                yield folder
            finally:
                await asyncio.to_thread(trees.remove, folder)

    async def store(self, key: str, tree: Path) -> None:
        """Call it while `building`, with a tree that no process writes to any more."""
        async with self.work_folder() as folder:
            new = folder / "new"
            new.mkdir()
            await asyncio.to_thread(tree.rename, new / "tree")
            size = await asyncio.to_thread(trees.disk_use, new)
            record = _Record(await asyncio.to_thread(trees.content_hash, new / "tree"), size)
            (new / "record.json").write_bytes(msgspec.json.encode(record))
            async with lock(self._lock_file("storing")):
                with suppress(FileNotFoundError):
                    (self._builds / key).rename(folder / "damaged")
                self._make_room(size, trash=folder)
                new.rename(self._builds / key)
                self._verified[key] = await asyncio.to_thread(trees.fingerprint, self.tree(key))

    def clean(self) -> None:
        """Removes what killed processes left."""
        for folder in self._work.glob("*"):
            with try_lock(self._lock_file(folder.name)) as is_abandoned:
                if is_abandoned:
                    trees.remove(folder)

    def _make_room(self, size: int, trash: Path) -> None:
        records = {each.name: self._record(each.name) for each in self._builds.iterdir()}
        sizes = {key: record.size if record else 0 for key, record in records.items()}
        for key in sorted(sizes, key=self._worth_keeping) if size <= self._max_bytes else []:
            if sum(sizes.values()) + size <= self._max_bytes:
                break
            with try_lock(self._lock_file(key)) as is_unused:
                if is_unused:
                    (self._builds / key).rename(trash / key)
                    self._verified.pop(key, None)
                    del sizes[key]
        if sum(sizes.values()) + size > self._max_bytes:
            raise Refusal(
                f"The runner's cache has no room for this build of {size >> 20:,} MB beside those in use. "
                "An operator can raise HUB_RUNNER_CACHE_MB.",
                code="cache_full",
            )

    def _worth_keeping(self, key: str) -> tuple[bool, float]:
        """Anyone's Draft makes a build, so those that never ran go first."""
        ran = self._builds / key / "ran"
        return (True, ran.stat().st_mtime) if ran.exists() else (False, ran.parent.lstat().st_mtime)

    def _record(self, key: str) -> _Record | None:
        try:
            return msgspec.json.decode((self._builds / key / "record.json").read_bytes(), type=_Record)
        except (OSError, ValueError):
            return None

    def _lock_file(self, name: str) -> Path:
        # The folders are made each time, so that an operator may delete the cache under a running runner.
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self._builds, self._work, self._locks):
            folder.mkdir(mode=0o700, exist_ok=True)
        return self._locks / name
