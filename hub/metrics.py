"""Prometheus metrics."""

from __future__ import annotations

from prometheus_client import Counter, Histogram

_REQUESTS = Counter("hub_requests", "Requests to pages and the API.", ["method", "route", "status"])
_REQUEST_SECONDS = Histogram("hub_request_seconds", "How long pages and the API took.")


def note_request(method: str, route: str, status: int, seconds: float) -> None:
    _REQUESTS.labels(method, route, status).inc()
    _REQUEST_SECONDS.observe(seconds)
