"""Lets a server's list go on after it has missed the deadline, and keeps what it brings for the Session's next list."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from gateway.one_url.lists.entries import ListKind
from installations.permits import Permit

if TYPE_CHECKING:
    from gateway.one_url.lists.server_lists import ServerList

DEADLINE_SECONDS = 3
# A hosted server may have to start first.
HOSTED_DEADLINE_SECONDS = 10
# For a server that has lately missed the deadline.
SHORT_DEADLINE_SECONDS = 0.5
REMEMBERED_FOR_SECONDS = 300
# A client lists again when it is told, so a slow list that differs each time would otherwise go round for ever.
_TELL_EVERY_SECONDS = 60


@dataclass
class _Late:
    permit: Permit
    reading: asyncio.Task[None] | None = None
    found: ServerList | None = None
    told_at: float = float("-inf")

    def drop(self) -> None:
        if self.reading:
            self.reading.cancel()
        if self.found:
            self.found.release()


@dataclass
class _SlowServer:
    missed_at: float = 0
    has_recovered: bool = False
    lists: dict[ListKind, _Late] = field(default_factory=dict)


class SlowServers:
    """A server is known by its Session's subject and its qualifier."""

    def __init__(self) -> None:
        self._servers: dict[tuple[str, str], _SlowServer] = {}

    def deadline_for(self, session: str, qualifier: str, permit: Permit) -> float:
        server = self._servers.get((session, qualifier))
        return SHORT_DEADLINE_SECONDS if server and not server.has_recovered else _usual_deadline(permit)

    def note_in_time(self, session: str, qualifier: str, kind: ListKind) -> None:
        if server := self._servers.get((session, qualifier)):
            if late := server.lists.pop(kind, None):
                late.drop()
            if not server.lists:
                del self._servers[session, qualifier]

    def take_over(
        self,
        session: str,
        kind: ListKind,
        permit: Permit,
        unfinished: ServerList,
        reading: asyncio.Task[None],
        tell: Callable[[], None],
    ) -> dict[str, bytes]:
        """Returns the entries to show meanwhile, and calls `tell` if the whole list turns out to be another."""
        server = self._servers.setdefault((session, unfinished.qualifier), _SlowServer())
        server.missed_at, server.has_recovered = time.monotonic(), False
        late = server.lists.setdefault(kind, _Late(permit))
        if late.permit != permit:
            # It was read with other credentials, or from another server.
            late.drop()
            late = server.lists[kind] = _Late(permit)
        shown = late.found.entries if late.found else unfinished.entries.copy()
        if late.reading:
            reading.cancel()
            reading.add_done_callback(lambda _: unfinished.release())
        else:
            late.reading = reading
            reading.add_done_callback(partial(self._finished, server, kind, unfinished, shown, tell))
        return shown

    def forget_old(self, seconds: float = REMEMBERED_FOR_SECONDS) -> None:
        long_ago = time.monotonic() - seconds
        for key in [key for key, server in self._servers.items() if server.missed_at <= long_ago]:
            lists = self._servers.pop(key).lists
            while lists:
                lists.popitem()[1].drop()

    def _finished(
        self,
        server: _SlowServer,
        kind: ListKind,
        found: ServerList,
        shown: dict[str, bytes],
        tell: Callable[[], None],
        reading: asyncio.Task[None],
    ) -> None:
        late = server.lists.get(kind)
        if late is None or late.reading is not reading or reading.cancelled():
            return found.release()
        late.drop()
        late.reading, late.found, server.has_recovered = None, found, found.seconds_taken < _usual_deadline(late.permit)
        if found.entries != shown and time.monotonic() - late.told_at > _TELL_EVERY_SECONDS:
            late.told_at = time.monotonic()
            tell()
        return None


def _usual_deadline(permit: Permit) -> float:
    return HOSTED_DEADLINE_SECONDS if permit.program else DEADLINE_SECONDS
