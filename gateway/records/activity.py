"""Reading the call records."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from django.db.models import Q, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone

from gateway.models import BLOCK, BLOCK_SIZE, Call, CallTotal
from gateway.records.totals import HOURLY, summed
from workspaces.models import Repo, User
from workspaces.permissions import Action, Permissions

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
_EVERY_BLOCK = RawSQL(
    """WITH RECURSIVE blocks(block) AS (
        SELECT MIN(id) / %s FROM gateway_call
        UNION ALL SELECT block + 1 FROM blocks WHERE block < (SELECT MAX(id) FROM gateway_call) / %s
    ) SELECT block FROM blocks""",
    [BLOCK_SIZE, BLOCK_SIZE],
)


@dataclass(frozen=True)
class Bucket:
    start: datetime
    calls: int = 0
    errors: int = 0
    mean_ms: float | None = None
    max_ms: float | None = None


def visible_calls(user: User, filters: Mapping[str, object]) -> QuerySet[Call]:
    """The user's own calls, and all those of the Workspaces that they maintain. Empty filters are left out."""
    permissions, calls = Permissions.of(user), Call.objects.all()
    if (theirs := permissions.workspace_ids()) is not None:
        overseen = permissions.where(Action.OVERSEE_SESSIONS)
        calls = calls.filter(Q(member_id=user.pk) | overseen, workspace_id__in=theirs)
    # Records have no index by Repo, but have one by Workspace.
    if filters.get("repo") and (repo := Repo.objects.filter(name__iexact=filters["repo"]).first()):
        calls = calls.filter(workspace_id=repo.workspace_id)
    if session_id := filters.get("session"):
        calls = calls.filter(pk__in=_ids_in_session(str(session_id)))
    return calls.filter(**{FILTERS[name]: value for name, value in filters.items() if value})


def _ids_in_session(session_id: str) -> QuerySet[Call, Any]:
    """Looks into each block of the index once. This is a query of its own, or SQLite would not use the index."""
    return Call.objects.alias(block=BLOCK).filter(block__in=_EVERY_BLOCK, session_id=session_id).values("pk")


def buckets(user: User, filters: Mapping[str, object], span: Span) -> list[Bucket]:
    """Calls, errors and latency over the last hour, day or month, oldest first, with empty buckets too."""
    characters, width, count = _BUCKETS[span]
    now = timezone.now()
    first = now - timedelta(seconds=int(now.timestamp()) % width.total_seconds(), microseconds=now.microsecond)
    first -= width * (count - 1)
    if characters > HOURLY or any(filters.values()):
        parts = summed(visible_calls(user, filters).filter(at__gte=first), characters)
    else:
        parts = _from_totals(user, first, characters)
    totals = {first + width * step: CallTotal() for step in range(count)}
    for part in parts:
        if part.at in totals:
            totals[part.at].add(part)
    return [_bucket(start, total) for start, total in totals.items()]


def _from_totals(user: User, first: datetime, characters: int) -> list[CallTotal]:
    permissions = Permissions.of(user)
    overseen = permissions.workspace_ids(Action.OVERSEE_SESSIONS)
    wanted = [CallTotal.WHOLE_HUB] if overseen is None else overseen
    parts = summed(CallTotal.objects.filter(workspace_id__in=wanted, at__gte=first), characters)
    # From the same reading as the totals, so that no record counts twice or not at all.
    rest = Call.objects.filter(Q(pk__gt=max(part.last_call_id for part in parts)) if parts else Q(at__gte=first))
    if overseen is None:
        return parts + summed(rest, characters)
    elsewhere = permissions.roles.keys() - overseen
    own = Call.objects.filter(member_id=user.pk, workspace_id__in=elsewhere, at__gte=first)
    return parts + summed(rest.filter(workspace_id__in=overseen), characters) + summed(own, characters)


def _bucket(start: datetime, total: CallTotal) -> Bucket:
    times = (total.total_ms / total.timed, total.max_ms) if total.timed else (None, None)
    return Bucket(start, total.calls, total.errors, *times)
