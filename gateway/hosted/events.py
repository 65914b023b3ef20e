"""Collects what the runner tells of hosted servers, such as their stderr, and stores it in batches off the loop."""

from __future__ import annotations

from collections import deque
from contextlib import suppress

from formats.hosted.runner_api import Event
from gateway.threads import Threads
from installations.hosted.output import MAX_LINES, store_events
from installations.permits import Permit
from policy.failures.denial import Denial


class EventWriter:
    def __init__(self) -> None:
        # By lease key, and apart for refused names, which a flood of stderr must not push out.
        self._waiting: dict[tuple[str, bool], tuple[Permit, deque[Event]]] = {}
        self._thread = Threads("output", 1)

    def add(self, key: str, permit: Permit, event: Event) -> None:
        _, events = self._waiting.setdefault((key, event.kind == "refused"), (permit, deque(maxlen=MAX_LINES)))
        events.append(event)

    async def store(self) -> None:
        """A batch that the database refuses is dropped."""
        waiting, self._waiting = self._waiting, {}
        for permit, events in waiting.values():
            with suppress(Denial):
                await self._thread.run(store_events, permit, events)
