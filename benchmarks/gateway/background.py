"""Runs other work while calls are measured."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def repeating(work: Callable[[], object], at_most_a_second: float) -> Iterator[Future[int]]:
    """Repeats `work` during the block. The future then holds how often it ran. A failure stops the benchmark."""
    stop = threading.Event()

    def repeat() -> int:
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
