"""Limits the calls a minute that one Session may make through one Gateway process."""

from __future__ import annotations

import time
from array import array

from policy.failures.denial import Code, Denial
from policy.release_rules.traffic_decision import EndpointPolicy

# Of what the Hub answers itself. What goes to a server counts against that server's limit.
OWN_REQUESTS_A_MINUTE = 12_000


class Rates:
    """A token bucket for each Session and limit, holding one minute's calls."""

    def __init__(self) -> None:
        # What is left, and as of when. Changed in place, so that a call frees nothing that has gone cold.
        self._buckets: dict[tuple[str, str, int], array[float]] = {}

    def spend(self, session: str, policy: EndpointPolicy, calls: int) -> None:
        if not self._take(session, policy.tier, limit := policy.limits.calls_per_minute, calls):
            raise Denial(
                Code.RATE_LIMITED,
                f"This Session is past {limit} calls a minute: wait a moment, or have an operator raise "
                f"calls_per_minute of the {policy.tier} tier or the Endpoint {policy.label}.",
            )

    def spend_own(self, session: str, limit: int) -> None:
        """For a request that the one URL answers itself."""
        if not self._take(session, "", limit, 1):
            sentence = f"This Session is past {limit} requests a minute to the one URL itself: wait a moment."
            raise Denial(Code.RATE_LIMITED, sentence)

    def forget_full(self) -> None:
        a_minute_ago = time.monotonic() - 60
        self._buckets = {key: bucket for key, bucket in self._buckets.items() if bucket[1] > a_minute_ago}

    def _take(self, session: str, tier: str, limit: int, calls: int) -> bool:
        key, now = (session, tier, limit), time.monotonic()
        bucket = self._buckets.get(key) or self._buckets.setdefault(key, array("d", [limit, now]))
        left = min(limit, bucket[0] + (now - bucket[1]) * limit / 60)
        if left >= calls:
            bucket[0], bucket[1] = left - calls, now
        return left >= calls
