"""The Gateway of one process: a plain ASGI handler, and the work that goes on beside the calls."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from starlette.types import Receive, Scope, Send

from core import changes
from egress.check import Egress
from gateway.cache.store import CONFIRM_EVERY_SECONDS, Cache, are_sessions
from gateway.exchange import Exchange
from gateway.legacy_sse.streams import MESSAGE_QUERY, PASS_ON_EVERY_SECONDS, Streams
from gateway.limits.rates import MAX_OPEN_REQUESTS, Rates
from gateway.proxy.late_answers import LateAnswers
from gateway.proxy.pools import Pools
from gateway.records.health import Health
from gateway.records.writer import WRITE_EVERY_SECONDS, Records
from gateway.senders.legacy_sse import SsePost
from gateway.slow_work import SlowWork
from gateway.threads import SharedWork
from gateway.watches import Watches
from policy.denial import Code, Denial

logger = logging.getLogger(__name__)


class Gateway:
    def __init__(self) -> None:
        self.cache = Cache(self._on_expiry)
        self.slow_work = SlowWork(self.cache)
        self.pools, self.rates, self.records = Pools(), Rates(), Records()
        self.streams, self.watches = Streams(), Watches()
        self.health, self.late_answers = Health(), LateAnswers()
        # By their Session's own subject.
        self._open: dict[str, set[Exchange]] = {}
        self._background = SharedWork()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_sse_post = scope["query_string"].startswith(MESSAGE_QUERY) and scope["method"] == "POST"
        await (SsePost if is_sse_post else Exchange)(self, scope, receive, send).run()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def hear(subject: str) -> None:
            loop.call_soon_threadsafe(self.cache.expire, {subject})

        await self.cache.start()
        changes.listeners.append(hear)
        write_records = partial(self.records.write, self.cache.seen)
        tasks = [
            asyncio.create_task(_every(CONFIRM_EVERY_SECONDS, self._confirm)),
            asyncio.create_task(_every(WRITE_EVERY_SECONDS, write_records)),
            asyncio.create_task(_every(PASS_ON_EVERY_SECONDS, self.streams.pass_on)),
            asyncio.create_task(_every(PASS_ON_EVERY_SECONDS, self.late_answers.pass_on)),
            asyncio.create_task(_every(60, self._tidy)),
        ]
        try:
            yield
        finally:
            changes.listeners.remove(hear)
            for task in tasks:
                task.cancel()
            # The last write queues behind any that is under way.
            await write_records()
            await self.late_answers.pass_on()
            await asyncio.gather(*(client.close() for client in self.pools.retire({changes.EVERYTHING})))

    def admit(self, exchange: Exchange) -> None:
        """From here on, a change that takes its access away ends it."""
        assert exchange.session
        theirs = self._open.setdefault(exchange.session.subject, set())
        if len(theirs) >= MAX_OPEN_REQUESTS:
            raise Denial(
                Code.RATE_LIMITED, f"A Session may have {MAX_OPEN_REQUESTS} calls and streams open: close some."
            )
        theirs.add(exchange)

    def release(self, exchange: Exchange) -> None:
        if exchange.stream:
            del self.streams.here[exchange.stream.id]
            self.late_answers.note_ended(exchange.stream.id)
        if exchange.session and (theirs := self._open.get(exchange.session.subject)):
            theirs.discard(exchange)
            if not theirs:
                del self._open[exchange.session.subject]

    def close_listening_streams(self) -> None:
        """Before stopping: calls finish by themselves, but these never would."""
        for exchange in self._exchanges():
            if exchange.is_listening:
                self._background.start(object(), partial(_close_when_idle, exchange))

    def count_open(self) -> tuple[int, int]:
        """The calls that are under way, and the listening streams."""
        exchanges = self._exchanges()
        streams = sum(exchange.is_listening for exchange in exchanges)
        return len(exchanges) - streams, streams

    def _exchanges(self) -> list[Exchange]:
        return [exchange for theirs in self._open.values() for exchange in theirs]

    def _on_expiry(self, subjects: set[str]) -> None:
        in_use: set[Egress] = set()
        if are_sessions(subjects):
            concerned = [exchange for subject in subjects for exchange in self._open.get(subject, ())]
        else:
            concerned = self._exchanges()
        for exchange in concerned:
            assert exchange.session and exchange.route and exchange.permit
            if changes.outdates(subjects, exchange.session.subjects + exchange.route.subjects):
                self._background.start(object(), partial(self._judge_again, exchange))
                in_use.add(exchange.permit.egress)
        for client in self.pools.retire(subjects, but=in_use):
            self._background.start(client, client.close)

    async def _judge_again(self, exchange: Exchange) -> None:
        try:
            _, route = await self.cache.route(exchange.token_digest, exchange.qualifier, wake=False)
        except Denial as denial:
            return exchange.interrupt(denial)
        if isinstance(route.verdict, Denial):
            return exchange.interrupt(route.verdict)
        return exchange.carry_on_under(route.verdict)

    async def _confirm(self) -> None:
        await asyncio.wait([self.cache.confirm()], timeout=1)
        if not self.cache.is_trusted:
            for exchange in self._exchanges():
                self._background.start(exchange, partial(self._judge_again, exchange))

    async def _tidy(self) -> None:
        self.cache.forget_idle()
        self.rates.forget_full()
        self.health.forget_idle()


async def _close_when_idle(exchange: Exchange) -> None:
    if exchange.stream:
        await exchange.stream.until_idle()
    exchange.interrupt(None)


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except Exception:
            logger.exception("A chore of the Gateway failed.")
        await asyncio.sleep(seconds)
