"""Runs other work while calls are measured."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from benchmarks.gateway.processes import LOAD_CORE


@contextmanager
def repeating(work: Callable[[], object], at_most_a_second: float) -> Iterator[Future[int]]:
    """Afterwards the future holds how often it ran. If it fails, so does the benchmark."""
    stop = threading.Event()

    def repeat() -> int:
        # This thread is part of the load, and must not take time from what is measured.
        os.sched_setaffinity(0, {LOAD_CORE})
        began, times = time.monotonic(), 0
        while not stop.wait(began + times / at_most_a_second - time.monotonic()):
            work()
            times += 1
        return times

    with ThreadPoolExecutor(1) as thread:
        try:
            yield (times := thread.submit(repeat))
        finally:
            stop.set()
    times.result()
