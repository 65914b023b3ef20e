"""What this process's Gateway has done since it started, counted from each batch of records."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

LATENCY_BOUNDS_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, float("inf"))


@dataclass
class Metrics:
    calls_by_outcome: Counter[str] = field(default_factory=Counter)
    # For each bound, the calls that took at most that long, and longer than the one before.
    calls_by_latency: list[int] = field(default_factory=lambda: [0] * len(LATENCY_BOUNDS_SECONDS))
    latency_sum_seconds: float = 0
    records_dropped: int = 0

    def count_latencies(self, seconds: Iterable[float]) -> None:
        ordered, counted = sorted(seconds), 0
        self.latency_sum_seconds += sum(ordered)
        for index, bound in enumerate(LATENCY_BOUNDS_SECONDS):
            within = bisect_right(ordered, bound, counted)
            self.calls_by_latency[index] += within - counted
            counted = within
