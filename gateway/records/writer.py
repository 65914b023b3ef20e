"""Writes call records in batches, off the path of the calls."""

from __future__ import annotations

import logging
from datetime import UTC, datetime
from functools import cache
from itertools import chain
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection, transaction

from formats.text import quoted_line
from gateway.cache.routes import LiveSession, Route
from gateway.models import Call
from gateway.records.metrics import Metrics
from gateway.threads import Threads
from policy.failures.denial import Denial
from sessions.approvals.outcomes import note_outcomes
from sessions.lifecycle import note_seen

logger = logging.getLogger(__name__)

# With the time that two writes take, this must stay under the second of records that a crash may lose.
WRITE_EVERY_SECONDS = 0.6
# While the database is away, this many wait for it. Then the oldest are lost.
MAX_WAITING = 200_000
# A listening stream's duration says how long the agent ran, not how slow the server was.
_LISTENING = ("GET", "subscriptions/listen")

_COLUMNS = [field.attname for field in Call._meta.concrete_fields if not field.primary_key]
_INTO = f"INTO {Call._meta.db_table} ({', '.join(_COLUMNS)}) VALUES "
_PLACES = f"({','.join(['%s'] * len(_COLUMNS))})"
# Older builds of SQLite take 999 values at most.
_ROWS_A_STATEMENT = 999 // len(_COLUMNS)


class Record(NamedTuple):
    at: float
    session: LiveSession
    route: Route | None
    qualifier: str
    method: str
    tool: str
    outcome: str
    seconds: float
    # Set if the call spent a person's yes.
    approval_id: UUID | None = None


class RecordWriter:
    def __init__(self) -> None:
        self.waiting: list[Record] = []
        self.metrics = Metrics()
        # The first this many of those waiting have been counted: a failed write puts them back.
        self._counted = 0
        self._thread = Threads("records", 1)

    async def write(self, seen: set[UUID]) -> None:
        """Writes the waiting records, notes that the Sessions in `seen` were seen, and empties that set."""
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
    """Inserts in plain SQL, because `bulk_create` takes half as long for a record as the whole call did."""
    rows = _rows(batch)
    # A failure undoes the whole batch, so SQLite need not copy each page in case one statement must be undone.
    insert = ("INSERT OR FAIL " if connection.vendor == "sqlite" else "INSERT ") + _INTO
    # Not executemany: SQLite's driver gives up the interpreter at each statement, and must wait to get it back.
    with transaction.atomic(), connection.cursor() as cursor:
        for first in range(0, len(rows), _ROWS_A_STATEMENT):
            some = rows[first : first + _ROWS_A_STATEMENT]
            cursor.execute(insert + ",".join([_PLACES] * len(some)), list(chain.from_iterable(some)))
        note_seen(sessions)
        note_outcomes({record.approval_id: record.outcome for record in batch if record.approval_id})


def _rows(batch: list[Record]) -> list[tuple[Any, ...]]:
    """Each record's values, in the order of `_COLUMNS`."""
    as_stored, line = connection.ops.adapt_datetimefield_value, cache(quoted_line)
    return [
        (
            as_stored(datetime.fromtimestamp(at, UTC)),
            *session.recorded_as,
            line(qualifier, 64),
            route.installation_id if route else None,
            route.server_id if route else "",
            line(method, 128),
            line(tool, 256),
            outcome,
            round(seconds * 1000, 2),
        )
        for at, session, route, qualifier, method, tool, outcome, seconds, _ in batch
    ]
