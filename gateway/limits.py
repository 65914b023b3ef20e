"""Bounds on what one Session may ask of one Gateway process."""

from __future__ import annotations

import time
from uuid import UUID

from policy.denial import Code, Denial
from policy.rules import Rule

MAX_REQUEST_BYTES = 16 * 1024 * 1024
MAX_OPEN_REQUESTS = 1000
UPLOAD_SECONDS = 120


class Rates:
    """A token bucket for each Session and limit, holding one minute's calls."""

    def __init__(self) -> None:
        self._buckets: dict[tuple[UUID, str, int], tuple[float, float]] = {}

    def spend(self, session_id: UUID, rule: Rule, calls: int) -> None:
        limit, now = rule.limits.calls_per_minute, time.monotonic()
        key = (session_id, rule.tier, limit)
        left, then = self._buckets.get(key, (limit, now))
        left = min(limit, left + (now - then) * limit / 60)
        if left < calls:
            raise Denial(
                Code.RATE_LIMITED,
                f"This Session is past {limit} calls a minute: wait a moment, or have an operator raise "
                f"calls_per_minute of the {rule.tier} tier or the Endpoint {rule.origin}.",
            )
        self._buckets[key] = (left - calls, now)

    def forget_full(self) -> None:
        a_minute_ago = time.monotonic() - 60
        self._buckets = {key: bucket for key, bucket in self._buckets.items() if bucket[1] > a_minute_ago}
