"""Reading the call records."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from django.db.models import Avg, Count, Max, Q, QuerySet, TextField
from django.db.models.functions import Cast, Left
from django.utils import timezone

from gateway.models import Call
from workspaces.access import Action, Standing
from workspaces.models import User

OK = "ok"
FILTERS = {
    "session": "session_id",
    "repo": "repo__iexact",
    "member": "member__iexact",
    "server": "server",
    "installation": "installation_id",
    "method": "method",
    "tool": "tool",
    "outcome": "outcome",
}
Span = Literal["hour", "day", "month"]
# For each span: how much of "2026-12-25 17:30" names a bucket, its width, and how many there are.
_BUCKETS = {
    "hour": (16, timedelta(minutes=1), 60),
    "day": (13, timedelta(hours=1), 24),
    "month": (10, timedelta(days=1), 30),
}
# A listening stream's duration says how long the agent ran, not how slow the server was.
_TIMED = ~Q(method__in=["GET", "subscriptions/listen"])


@dataclass(frozen=True)
class Bucket:
    start: datetime
    calls: int = 0
    errors: int = 0
    mean_ms: float | None = None
    max_ms: float | None = None


def visible_calls(user: User, filters: Mapping[str, object]) -> QuerySet[Call]:
    """Their own, and everyone's where they maintain. Empty filters are left out."""
    standing = Standing.of(user)
    calls = Call.objects.filter((Q(member_id=user.pk) & standing.where()) | standing.where(Action.OVERSEE_SESSIONS))
    return calls.filter(**{FILTERS[name]: value for name, value in filters.items() if value})


def buckets(calls: QuerySet[Call], span: Span) -> list[Bucket]:
    """Calls, errors and latency over the last hour, day or month, oldest first, with empty buckets too."""
    characters, width, count = _BUCKETS[span]
    now = timezone.now()
    first = now - timedelta(seconds=int(now.timestamp()) % width.total_seconds(), microseconds=now.microsecond)
    first -= width * (count - 1)
    rows = (
        calls.filter(at__gte=first)
        # On SQLite, Trunc calls into Python for every row. Both databases write a time as this text, in UTC.
        .values(key=Left(Cast("at", TextField()), characters))
        .order_by()
        .annotate(
            calls=Count("pk"),
            errors=Count("pk", filter=~Q(outcome=OK)),
            mean_ms=Avg("duration_ms", filter=_TIMED),
            max_ms=Max("duration_ms", filter=_TIMED),
        )
    )
    found = {key: numbers for key, *numbers in rows.values_list("key", "calls", "errors", "mean_ms", "max_ms")}
    starts = (first + width * step for step in range(count))
    return [Bucket(start, *found.get(start.isoformat(" ")[:characters], ())) for start in starts]
