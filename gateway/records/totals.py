"""Adds call records up by the hour, so that a chart of a million costs no more than one of a thousand."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from django.db.models import Count, Max, Q, QuerySet, Sum, TextField
from django.db.models.functions import Cast, Left

from core.changes import change
from gateway.models import Call, CallTotal

HOURLY = len("2026-12-25 17")
# Small enough that other writers never wait long.
BATCH = 20_000
# A listening stream's duration says how long the agent ran, not how slow the server was.
_TIMED = ~Q(method__in=["GET", "subscriptions/listen"])
_OF_CALLS = {
    "n_calls": Count("pk"),
    "n_errors": Count("pk", filter=~Q(outcome=Call.OK)),
    "n_timed": Count("pk", filter=_TIMED),
    "n_total_ms": Sum("duration_ms", filter=_TIMED, default=0),
    "n_max_ms": Max("duration_ms", filter=_TIMED, default=0),
    "n_last_call_id": Max("pk"),
}
_OF_TOTALS = {name: (Max if "max" in name or "last" in name else Sum)(name[2:]) for name in _OF_CALLS}


def summed(rows: QuerySet[Call] | QuerySet[CallTotal], characters: int, *also_by: str) -> list[CallTotal]:
    """Unsaved totals, one for each period. So many characters of "2026-12-25 17:30" name a period."""
    # On SQLite, Trunc calls into Python for every row. Both databases write a time as this text, in UTC.
    groups: Any = rows.order_by().values(*also_by, period=Left(Cast("at", TextField()), characters))
    found = []
    for group in groups.annotate(**_OF_CALLS if rows.model is Call else _OF_TOTALS):
        at = datetime.fromisoformat(group.pop("period")).replace(tzinfo=UTC)
        found.append(CallTotal(at=at, **{name.removeprefix("n_"): value for name, value in group.items()}))
    return found


def add_up(through: int) -> None:
    """Every record with an id up to `through` must be committed by now. Running it twice adds nothing twice."""
    while _add_batch(through):
        pass


@change()
def _add_batch(through: int) -> bool:
    done = CallTotal.objects.aggregate(last=Max("last_call_id", default=0))["last"]
    first = Call.objects.filter(pk__gt=done, pk__lte=through).order_by("pk").values_list("pk", flat=True).first()
    if first is None:
        return False
    batch = Call.objects.filter(pk__range=(first, min(through, first + BATCH)))
    found = summed(batch, HOURLY, "workspace_id")
    stored = CallTotal.objects.filter(at__in={each.at for each in found})
    totals = {(each.workspace_id, each.at): each for each in stored}
    changed = {}
    for more in found:
        for key in [(more.workspace_id, more.at), (CallTotal.WHOLE_HUB, more.at)]:
            changed[key] = totals.setdefault(key, CallTotal(workspace_id=key[0], at=more.at))
            changed[key].add(more)
    for total in changed.values():
        total.save()
    return True
