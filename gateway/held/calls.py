"""The calls that this process holds for a person's yes, and the news of them that other processes write."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar
from uuid import UUID

from gateway.client_notes import Notes
from gateway.held.yes import Yes
from gateway.models import ClientNote
from gateway.protocol.waiting_caller import WaitingCaller
from gateway.proxy.late_answers import ended_channels
from gateway.threads import SharedWork, Threads
from policy.failures.denial import Denial
from sessions.approvals import asking
from sessions.approvals.asking import Progress, keyed_digest

POLL_EVERY_SECONDS = 0.25
MAX_HELD_FOR_SESSION = 100
_CANCELLED = "call_cancelled"

_Result = TypeVar("_Result")


@dataclass(slots=True, eq=False)
class HeldCall:
    session_id: UUID
    caller: WaitingCaller
    # Unix time.
    began_at: float
    digest: str = ""
    approval: Progress | None = None
    is_called_off: bool = False
    news: asyncio.Event = field(default_factory=asyncio.Event)


def cancellation_key(session_id: UUID, client: object, request_id: object) -> str:
    """Names a request alike on every node. `client` is whatever tells one of a Session's clients from the others."""
    return keyed_digest("request", str(session_id), client, request_id)


class HeldCalls:
    """Makes no query while it holds no call."""

    def __init__(self, notes: Notes, reading: Threads, writing: Threads) -> None:
        self._notes, self._reading, self._writing = notes, reading, writing
        self._held: dict[HeldCall, asyncio.Task[object] | None] = {}
        self._counts: Counter[UUID] = Counter()
        self._background = SharedWork()
        self._giving_back: set[asyncio.Task[None]] = set()
        self.is_stopping = False

    @contextmanager
    def holding(self, call: HeldCall) -> Iterator[bool]:
        """Gives whether the call may wait: not if its Session has too many held here."""
        self._held[call] = asyncio.current_task()
        self._counts[call.session_id] += 1
        try:
            yield self._counts[call.session_id] <= MAX_HELD_FOR_SESSION
        finally:
            del self._held[call]
            self._counts -= Counter([call.session_id])

    async def write(self, session_id: UUID, work: Callable[[], _Result]) -> _Result:
        """A Session's writes run one at a time, so that its copies of a call can't fill the pool."""
        return await self._writing.run_for(session_id, work)

    async def poll(self) -> None:
        if calls := list(self._held):
            with suppress(Denial):
                await self.read_news(calls)
            for call in calls:
                call.news.set()

    async def read_news(self, calls: list[HeldCall]) -> None:
        asked = {call: (call.approval, call.digest) for call in calls}
        wanted = {(approval.id, digest) for approval, digest in asked.values() if approval}
        progress, called_off = await self._reading.run(_news, wanted, calls)
        for call, (approval, _) in asked.items():
            if call in called_off or (call.caller.has_left and call.caller.has_left()):
                call.is_called_off = True
            # The call may have asked anew during the read.
            if approval and call.approval is approval:
                call.approval = progress.get(approval.id)

    async def note_cancelled(self, *keys: str) -> None:
        """Returns once every node can know, so that a yes which is given after that is not spent."""
        for key in keys:
            self._notes.post(key, _CANCELLED)
        await self._notes.pass_on()

    async def spend(self, session_id: UUID, work: Callable[[], Yes | None]) -> Yes | None:
        """A thread can't be stopped, so if the caller leaves meanwhile, what `work` has spent is given back."""

        def give_back_when_done(spending: asyncio.Task[Yes | None]) -> None:
            if not (spending.cancelled() or spending.exception()) and (yes := spending.result()):
                self.give_back(session_id, yes)

        spending = self._background.start(object(), partial(self.write, session_id, work))
        try:
            return await asyncio.shield(spending)
        except asyncio.CancelledError:
            spending.add_done_callback(give_back_when_done)
            raise

    def give_back(self, session_id: UUID, yes: Yes) -> None:
        """Goes on in a task of its own, `yes.giving_back`."""
        if yes.spent_digest and not yes.giving_back:
            has_run = yes.spent_digest != yes.call_digest
            work = partial(asking.give_back, yes.approval.id, yes.spent_digest, has_run=has_run)
            yes.giving_back = self._background.start(object(), partial(self.write, session_id, work))
            self._giving_back.add(yes.giving_back)
            yes.giving_back.add_done_callback(self._giving_back.discard)

    async def store_next_round(self, session_id: UUID, yes: Yes) -> None:
        """Call this before the client hears the server's answer, as it may come back at once to any node."""
        digest, yes.next_round = yes.next_round, ""
        await self.write(session_id, partial(asking.await_next_round, yes.approval.id, digest))

    def stop(self, then: Callable[[], None]) -> None:
        """Has every held call answered now. `then` runs once they are."""

        async def answer_all() -> None:
            for call in self._held:
                call.news.set()
            if tasks := set(filter(None, self._held.values())):
                await asyncio.wait(tasks, timeout=1)
            then()

        self.is_stopping = True
        self._background.start(object(), answer_all)

    async def close(self) -> None:
        if self._giving_back:
            await asyncio.wait(self._giving_back)


def _news(wanted: set[tuple[UUID, str]], calls: list[HeldCall]) -> tuple[dict[UUID, Progress], set[HeldCall]]:
    """The Approvals are read first, so a cancellation that came before a yes is never missed."""
    progress = asking.progress_of(wanted)
    notes = ClientNote.objects.filter(kind=_CANCELLED, client__in={call.caller.cancellation_key for call in calls})
    last_cancelled = dict(notes.order_by("at").values_list("client", "at"))
    ended = ended_channels({call.caller.stream_id for call in calls} - {""})

    def is_called_off(call: HeldCall) -> bool:
        # An earlier cancellation is of another request, whose id the client has used again.
        at = last_cancelled.get(call.caller.cancellation_key)
        return call.caller.stream_id in ended or (at is not None and at > datetime.fromtimestamp(call.began_at, UTC))

    return progress, set(filter(is_called_off, calls))
