"""The streams of MCP 2024-11-05's HTTP+SSE transport, on which every answer arrives: the Gateway's own too."""

from __future__ import annotations

import asyncio
import json
import secrets
from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from formats.server_sent_events import message_event
from gateway.legacy_sse.message_urls import allowed_message_url, seal_message_url
from gateway.models import OwedAnswer
from gateway.protocol.error_replies import last_events, may_have_run
from gateway.protocol.messages import BadRequest, Id, Message
from gateway.protocol.reply import Reply
from gateway.proxy.late_answers import LateAnswers, is_worth_keeping
from gateway.records.outcomes import Answer
from gateway.threads import Threads
from installations.permits import Permit
from policy.failures.denial import Denial
from policy.masking import Mask

PASS_ON_EVERY_SECONDS = 0.25
# An owed answer that no stream has taken by then has lost its stream.
OWED_FOR = timedelta(seconds=10)
_MAX_UNWRITTEN = 5000
_MAX_REMEMBERED_ANSWERS = 10_000


class Stream:
    def __init__(self, reply: Reply, qualifier: str, permit: Permit, mask: Mask, late_answers: LateAnswers) -> None:
        self.id = secrets.token_hex(16)
        # The cookies that the stream began with, as its message URL carries them.
        self.cookies = ""
        self._reply, self._qualifier, self._permit, self._mask = reply, qualifier, permit, mask
        self._late_answers = late_answers
        # Requests that were posted to this process. Each future gets the answer, or why none will come.
        self._waiting: dict[Id, tuple[Message, asyncio.Future[Denial | Answer]]] = {}
        # Answers to requests that were posted to another, oldest first.
        self._answered: dict[Id, None] = {}
        self._has_ended = False

    def message_url(self, announced: bytes) -> bytes:
        """The Gateway's message URL, in place of the one that the server announced."""
        url = allowed_message_url(announced.decode(errors="replace"), self._permit, self._mask)
        return seal_message_url(self._qualifier, self.id, url, self.cookies, self._permit)

    def expect(self, requests: list[Message]) -> dict[Id, asyncio.Future[Denial | Answer]]:
        expected = {each.id: (each, asyncio.Future[Denial | Answer]()) for each in requests if each.id is not None}
        if len(expected) < len(requests) or not self._waiting.keys().isdisjoint(expected):
            raise BadRequest("A request that is still under way has the same id.")
        self._waiting |= expected
        return {message_id: future for message_id, (_, future) in expected.items()}

    def give_up_on(self, requests: list[Message]) -> list[Message]:
        """Returns those of them that have had no answer yet."""
        return [self._waiting.pop(each.id)[0] for each in requests if each.id in self._waiting]

    def note_answer(self, message_id: Id, answer: Answer) -> None:
        if waiting := self._waiting.pop(message_id, None):
            return _settle(waiting[1], answer)
        self._late_answers.note_answer(self.id, message_id, answer)
        if is_worth_keeping(message_id):
            self._answered[message_id] = None
        if len(self._answered) > _MAX_REMEMBERED_ANSWERS:
            del self._answered[next(iter(self._answered))]
        return None

    def has_answered(self, message_id: Id) -> bool:
        return message_id in self._answered

    async def tell(self, events: bytes) -> None:
        # A caller that has stopped reading must not hold up those who write to it.
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                if not self._has_ended:
                    await self._reply.write(events)

    def end(self, why: Denial) -> bytes:
        """The last words for the requests that were still waiting."""
        waiting, self._waiting, self._has_ended = self._waiting.values(), {}, True
        for _, future in waiting:
            _settle(future, why)
        return last_events(may_have_run(why), [message for message, _ in waiting]) if waiting else b""

    async def until_idle(self) -> None:
        while futures := [future for _, future in self._waiting.values() if not future.done()]:
            await asyncio.wait(futures)


def _settle(future: asyncio.Future[Denial | Answer], outcome: Denial | Answer) -> None:
    if not future.done():
        future.set_result(outcome)


class Streams:
    """The streams of this process. Answers for those of other processes go by way of the database."""

    def __init__(self) -> None:
        self.here: dict[str, Stream] = {}
        self._unwritten: list[OwedAnswer] = []
        self._thread = Threads("streams", 1)

    def owe(self, stream_id: str, denial: Denial, requests: list[Message], *, in_seconds: int = 0) -> bool:
        """False if there is no room for them."""
        if len(self._unwritten) >= _MAX_UNWRITTEN:
            return False
        due_at = timezone.now() + timedelta(seconds=in_seconds)
        for each in requests:
            event = last_events(denial, [each]).decode()
            self._unwritten.append(
                OwedAnswer(stream=stream_id, message_id=json.dumps(each.id), event=event, due_at=due_at)
            )
        return True

    async def notify(self, stream_id: str, request: Message, notification: bytes) -> None:
        """For a notification about a request, which is dropped if the request's answer overtakes it."""
        event = message_event(notification)
        if stream := self.here.get(stream_id):
            await stream.tell(event)
        elif len(self._unwritten) < _MAX_UNWRITTEN:
            about, now = json.dumps(request.id), timezone.now()
            self._unwritten.append(OwedAnswer(stream=stream_id, message_id=about, event=event.decode(), due_at=now))

    async def pass_on(self) -> None:
        if not (self._unwritten or self.here):
            return
        unwritten, self._unwritten = self._unwritten, []
        try:
            due = await self._thread.run(_swap, unwritten, set(self.here))
        except Denial:
            self._unwritten[:0] = unwritten
            return
        await asyncio.gather(
            *(
                stream.tell(owed.event.encode())
                for owed in due
                if (stream := self.here.get(owed.stream)) and not stream.has_answered(json.loads(owed.message_id))
            )
        )


def _swap(unwritten: list[OwedAnswer], stream_ids: set[str]) -> list[OwedAnswer]:
    """Writes what other processes' streams are owed, and takes what is due to these."""
    now = timezone.now()
    due = OwedAnswer.objects.filter(due_at__range=(now - OWED_FOR, now))
    ours = [pk for pk, stream_id in due.values_list("pk", "stream") if stream_id in stream_ids]
    taken = sorted(OwedAnswer.objects.in_bulk(ours).values(), key=lambda owed: owed.pk)
    if ours:
        OwedAnswer.objects.filter(pk__in=ours).delete()
    OwedAnswer.objects.bulk_create(unwritten)
    return taken
