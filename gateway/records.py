"""Writes call records in batches, off the path of the calls."""

from __future__ import annotations

import logging
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

from django.db import transaction

from core.text import quoted_line
from gateway.metrics import Metrics
from gateway.models import Call
from gateway.routes import LiveSession, Route
from gateway.threads import Threads
from policy.denial import Denial
from sessions.lifecycle import note_seen

logger = logging.getLogger(__name__)

WRITE_EVERY_SECONDS = 0.4
# While the database is away, this many wait for it. Then the oldest are lost.
MAX_WAITING = 200_000
# Their duration says how long the agent ran, not how slow the server was.
_LISTENING = ("GET", "subscriptions/listen")


class Record(NamedTuple):
    at: float
    session: LiveSession
    route: Route | None
    qualifier: str
    method: str
    tool: str
    outcome: str
    seconds: float


class Records:
    def __init__(self) -> None:
        self.waiting: list[Record] = []
        self.metrics = Metrics()
        # The first this many of those waiting have been counted: a failed write puts them back.
        self._counted = 0
        self._thread = Threads("records", 1)

    async def write(self, seen: set[UUID]) -> None:
        """Also notes that these Sessions were seen, and empties the set."""
        batch, self.waiting, sessions = self.waiting, [], set(seen)
        seen.clear()
        fresh, self._counted = batch[self._counted :], 0
        self.metrics.calls_by_outcome.update([record.outcome for record in fresh])
        self.metrics.count_latencies([record.seconds for record in fresh if record.method not in _LISTENING])
        try:
            if batch or sessions:
                await self._thread.run(_write, batch, sessions)
        except Denial:
            seen |= sessions
            self.waiting[:0] = batch
            if (lost := len(self.waiting) - MAX_WAITING) > 0:
                logger.error("%d call records were lost while the database was away.", lost)
                del self.waiting[:lost]
                self.metrics.records_dropped += lost
            self._counted = max(len(batch) - max(lost, 0), 0)


def _write(batch: list[Record], sessions: set[UUID]) -> None:
    rows = list(map(_row, batch))
    with transaction.atomic():
        Call.objects.bulk_create(rows, batch_size=1000)
        note_seen(sessions)


def _row(record: Record) -> Call:
    caller, route = record.session.caller, record.route
    assert caller.workspace_id is not None and caller.member_id is not None
    return Call(
        at=datetime.fromtimestamp(record.at, UTC),
        session_id=record.session.id,
        workspace_id=caller.workspace_id,
        member_id=caller.member_id,
        member=caller.member,
        repo=caller.repo,
        qualifier=quoted_line(record.qualifier, 64),
        installation_id=route.installation_id if route else None,
        server=route.server_id if route else "",
        method=quoted_line(record.method, 128),
        tool=quoted_line(record.tool, 256),
        outcome=record.outcome,
        duration_ms=round(record.seconds * 1000, 2),
    )
