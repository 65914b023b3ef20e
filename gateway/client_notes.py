"""Carries what a client tells one process, such as a cancellation, to the others that serve it."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from django.db import transaction
from django.utils import timezone

from gateway.models import ClientNote
from gateway.threads import SharedWork, Threads
from policy.failures.denial import Denial

KEPT_FOR, LASTING_KEPT_FOR = timedelta(minutes=5), timedelta(days=30)
MAX_TEXT_LENGTH = 512
# A row's time is taken before its commit, and by another node's clock.
_LOOK_BACK = timedelta(seconds=5)
_FORGET_AFTER_SECONDS = 600
_MAX_KNOWN, _MAX_UNWRITTEN = 50_000, 5000

Listener = Callable[[str, str], None]


class _Known:
    __slots__ = ("lasting", "seen_at")

    def __init__(self, lasting: dict[str, str]) -> None:
        self.lasting, self.seen_at = lasting, time.monotonic()


class Notes:
    """Makes no query while the process knows no client."""

    def __init__(self, reading: Threads) -> None:
        # By kind of note. Each is given the client's id and the text.
        self.listeners: defaultdict[str, list[Listener]] = defaultdict(list)
        # Least recently seen first.
        self._known: OrderedDict[str, _Known] = OrderedDict()
        self._unwritten: list[ClientNote] = []
        self._author, self._looked_at = secrets.token_hex(8), timezone.now()
        self._delivered: set[int] = set()
        self._round: asyncio.Task[None] | None = None
        self._being_read: set[str] = set()
        self._thread, self._reading, self._reads = Threads("notes", 1), reading, SharedWork()

    async def meet(self, client: str) -> None:
        """Call this for each of a client's requests. For the first, it reads the notes that last."""
        if not self.keep_in_mind(client) or client in self._being_read:
            await self._reads.once(client, partial(self._read_lasting, client))

    def keep_in_mind(self, client: str) -> bool:
        """Returns whether the client is known here."""
        if known := self._known.get(client):
            known.seen_at = time.monotonic()
            self._known.move_to_end(client)
        return known is not None

    def add(self, client: str, lasting: dict[str, str]) -> None:
        self._known[client] = _Known(lasting)
        if len(self._known) > _MAX_KNOWN:
            self._known.popitem(last=False)

    def lasting(self, client: str, kind: str) -> str | None:
        """The text of the client's newest lasting note of this kind."""
        return known.lasting.get(kind) if (known := self._known.get(client)) else None

    def post(self, client: str, kind: str, text: str = "", *, lasts: bool = False) -> None:
        note = ClientNote(client=client, kind=kind, text=text, lasts=lasts, author=self._author)
        self._deliver(note)
        if client and len(text) <= MAX_TEXT_LENGTH and len(self._unwritten) < _MAX_UNWRITTEN:
            self._unwritten.append(note)

    async def pass_on(self) -> None:
        """Writes what has been posted here, and delivers what others have written. Callers share a round."""
        if self._round and not self._round.done():
            # It began too early to count.
            await asyncio.wait([self._round])
        self._round = self._reads.start(None, self._swap_notes)
        await asyncio.shield(self._round)

    async def _swap_notes(self) -> None:
        long_ago, now = time.monotonic() - _FORGET_AFTER_SECONDS, timezone.now()
        while self._known and next(iter(self._known.values())).seen_at < long_ago:
            self._known.popitem(last=False)
        if self._unwritten or self._known:
            unwritten, self._unwritten = self._unwritten, []
            try:
                recent = await self._thread.run(_swap, unwritten, self._author, self._looked_at)
            except Denial:
                self._unwritten[:0] = unwritten
                return
            delivered, self._delivered = self._delivered, {note.pk for note in recent}
            for note in recent:
                if note.pk not in delivered:
                    self._deliver(note)
        self._looked_at = now

    def _deliver(self, note: ClientNote) -> None:
        if note.lasts and (known := self._known.get(note.client)):
            known.lasting[note.kind] = note.text
        for listener in self.listeners.get(note.kind, ()):
            listener(note.client, note.text)

    async def _read_lasting(self, client: str) -> None:
        # Known from now on, so that a note that arrives during the read is not lost.
        arrived: dict[str, str] = {}
        self.add(client, arrived)
        self._being_read.add(client)
        try:
            stored = await self._reading.run(_lasting, client)
        except Denial:
            self._known.pop(client, None)
            raise
        finally:
            self._being_read.remove(client)
        arrived.update(stored | arrived)


def _swap(unwritten: list[ClientNote], author: str, since: datetime) -> list[ClientNote]:
    """Writes this process's notes, and reads the others' recent ones, oldest first."""
    if unwritten:
        with transaction.atomic():
            for client, kind in {(note.client, note.kind) for note in unwritten if note.lasts}:
                ClientNote.objects.filter(client=client, kind=kind).delete()
            ClientNote.objects.bulk_create(unwritten)
    recent = ClientNote.objects.filter(at__gt=since - _LOOK_BACK).exclude(author=author)
    return sorted(recent, key=lambda note: note.pk)


def _lasting(client: str) -> dict[str, str]:
    return dict(ClientNote.objects.filter(client=client, lasts=True).order_by("pk").values_list("kind", "text"))
