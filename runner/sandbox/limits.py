"""Holds a sandbox to its limits: by the kernel where that works, and otherwise by watching its /proc."""

from __future__ import annotations

import asyncio
import os
import re
import time
from contextlib import suppress

from runner.sandbox.spec import MB, Limits

NICE = 10
SCRATCH_FILES = 100_000
_SECONDS_WHEN_STEADY, _SECONDS_WHEN_GROWING = 0.5, 0.05
_GROWTH_KB = 8 * 1024
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap|VmPTE):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)
_PAGE_TABLES = re.compile(rb"^VmPTE:\s+(\d+)", re.MULTILINE)
_SOCKETS = re.compile(rb"^sockets: used (\d+)")
_THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)


def kernel_limits(limits: Limits) -> dict[str, int]:
    rlimits = {
        # This bounds what one process can take between two looks. It counts untouched memory such as threads' stacks,
        # so it is loose. RLIMIT_AS would break Node, which reserves far more than it uses.
        "RLIMIT_DATA": (2 * limits.memory_mb + 1024) * MB,
        "RLIMIT_NOFILE": limits.open_files,
        "RLIMIT_FSIZE": limits.file_mb * MB,
        # The kernel takes 1 to mean that a core dump, which holds the secrets, is not even piped to a collector.
        "RLIMIT_CORE": 1,
        "RLIMIT_MSGQUEUE": 0,
        "RLIMIT_NICE": 0,
        "RLIMIT_RTPRIO": 0,
    }
    # Before Linux 5.14 this counted all of a user's processes, and not those of one sandbox.
    if [int(each) for each in re.findall(r"\d+", os.uname().release)[:2]] >= [5, 14]:
        rlimits["RLIMIT_NPROC"] = limits.tasks
    return rlimits


async def until_exceeded(proc: int, limits: Limits) -> str:
    """Returns a sentence once a limit is passed. `proc` is the sandbox's own /proc, which lists only its processes."""
    before = 0
    while True:
        statuses = _statuses(proc)
        if sum(_total(_THREADS, each) for each in statuses.values()) > limits.tasks:
            return f"It passed the limit of {limits.tasks} processes and threads (HUB_RUNNER_MAX_TASKS)."
        if _total(_SOCKETS, _read(proc, "1/net/sockstat")) > limits.sockets:
            return f"It passed the limit of {limits.sockets} open sockets."
        used = sum(_total(_RESIDENT, each) for each in statuses.values())
        if used > limits.memory_mb * 1024 and await _shared_once(proc, statuses) > limits.memory_mb * 1024:
            return f"It passed the limit of {limits.memory_mb} MB of memory (HUB_RUNNER_MEMORY_MB)."
        seconds = _SECONDS_WHEN_GROWING if used > before + _GROWTH_KB else _SECONDS_WHEN_STEADY
        # All sandboxes are looked at on the same beat, because waking up costs more than a look.
        await asyncio.sleep(seconds - time.monotonic() % seconds)
        before = used


def _statuses(proc: int) -> dict[str, bytes]:
    statuses = {}
    for process in os.listdir(proc):
        if process.isdecimal() and process != "1":
            status = _read(proc, f"{process}/status")
            # Once a process's first thread has exited, only its other threads show its memory.
            if b"\nRssAnon:" not in status:
                process = f"{process}/task/{_last_thread(proc, process)}"
                status = _read(proc, f"{process}/status")
            statuses[process] = status
    return statuses


def _last_thread(proc: int, process: str) -> str:
    with suppress(OSError, IndexError):
        folder = os.open(f"{process}/task", os.O_RDONLY, dir_fd=proc)
        try:
            return os.listdir(folder)[-1]  # noqa: PTH208
        finally:
            os.close(folder)
    return process


async def _shared_once(proc: int, statuses: dict[str, bytes]) -> int:
    """Kilobytes in use, with pages that forked processes share counted once. That is too slow for every look."""
    used = 0
    for process, status in statuses.items():
        shares = _total(_PROPORTIONAL, await asyncio.to_thread(_read, proc, f"{process}/smaps_rollup"))
        # A process can forbid that file. Its status is read again, because it may also just have exited.
        used += shares + _total(_PAGE_TABLES, status) if shares else _total(_RESIDENT, _read(proc, f"{process}/status"))
    return used


def _total(pattern: re.Pattern[bytes], text: bytes) -> int:
    return sum(map(int, pattern.findall(text)))


def _read(proc: int, path: str) -> bytes:
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY, dir_fd=proc)
        try:
            return os.read(descriptor, 16384)
        finally:
            os.close(descriptor)
    return b""
