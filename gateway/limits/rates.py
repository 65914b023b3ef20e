"""Limits the calls a minute that one Session may make through one Gateway process."""

from __future__ import annotations

import time
from array import array

from policy.failures.denial import Code, Denial
from policy.release_rules.traffic_decision import EndpointPolicy


class Rates:
    """A token bucket for each Session and limit, holding one minute's calls."""

    def __init__(self) -> None:
        # What is left, and as of when. Changed in place, so that a call frees nothing that has gone cold.
        self._buckets: dict[tuple[str, str, int], array[float]] = {}

    def spend(self, session: str, policy: EndpointPolicy, calls: int) -> None:
        limit, now = policy.limits.calls_per_minute, time.monotonic()
        key = (session, policy.tier, limit)
        bucket = self._buckets.get(key) or self._buckets.setdefault(key, array("d", [limit, now]))
        left = min(limit, bucket[0] + (now - bucket[1]) * limit / 60)
        if left < calls:
            raise Denial(
                Code.RATE_LIMITED,
                f"This Session is past {limit} calls a minute: wait a moment, or have an operator raise "
                f"calls_per_minute of the {policy.tier} tier or the Endpoint {policy.origin}.",
            )
        bucket[0], bucket[1] = left - calls, now

    def forget_full(self) -> None:
        a_minute_ago = time.monotonic() - 60
        self._buckets = {key: bucket for key, bucket in self._buckets.items() if bucket[1] > a_minute_ago}
