"""The Gateway of one process: a plain ASGI app, and the periodic work that goes on beside its calls."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from starlette.types import Receive, Scope, Send

from core import changes
from gateway.cache.store import CONFIRM_EVERY_SECONDS, cannot_confirm
from gateway.call_path import serve
from gateway.held.calls import POLL_EVERY_SECONDS
from gateway.in_process import accepting_requests
from gateway.legacy_sse.streams import PASS_ON_EVERY_SECONDS
from gateway.live_access import LiveAccess
from gateway.one_url.front.serve import serve as serve_one_url
from gateway.one_url.listening.methods import on_new_link
from gateway.one_url.state import OneUrlState
from gateway.process_state import ProcessState
from gateway.protocol.paths import ONE_URL_PATHS
from gateway.proxy.cookies import SHARE_EVERY_SECONDS
from gateway.records.writer import WRITE_EVERY_SECONDS

logger = logging.getLogger(__name__)


class Gateway:
    def __init__(self) -> None:
        self.process = ProcessState()
        self.cache = self.process.cache
        self.one_url = OneUrlState(self.process)
        self.one_url.links.on_open.append(on_new_link)
        self._live_access = LiveAccess(self.process)
        self.cache.listeners += [self._live_access.after_expiry, self.process.cookies.after_expiry]
        self.cache.listeners.append(self.process.leases.after_expiry)

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if scope["path"] in ONE_URL_PATHS:
            return serve_one_url(self.process, self.one_url, scope, receive, send)
        return serve(self.process, scope, receive, send)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop, process = asyncio.get_running_loop(), self.process

        def on_change(subject: str) -> None:
            loop.call_soon_threadsafe(self.cache.expire, {subject})

        await self.cache.start()
        changes.listeners.append(on_change)
        stopping = asyncio.Event()
        periodic_work = asyncio.gather(
            _every(CONFIRM_EVERY_SECONDS, self._confirm_cache, stopping),
            _every(WRITE_EVERY_SECONDS, partial(process.records.write, self.cache.seen), stopping),
            _every(PASS_ON_EVERY_SECONDS, process.streams.pass_on, stopping),
            _every(PASS_ON_EVERY_SECONDS, process.late_answers.pass_on, stopping),
            _every(PASS_ON_EVERY_SECONDS, self.one_url.notes.pass_on, stopping),
            _every(POLL_EVERY_SECONDS, process.held_calls.poll, stopping),
            _every(60, self.one_url.links.close_idle, stopping),
            _every(SHARE_EVERY_SECONDS, process.cookies.share, stopping),
            _every(WRITE_EVERY_SECONDS, process.leases.events.store, stopping),
            _every(60, self._forget_idle, stopping),
        )
        try:
            with accepting_requests(self):
                yield
        finally:
            changes.listeners.remove(on_change)
            self.one_url.slow_servers.forget_old(0)
            await self.one_url.links.close_streams()
            await process.leases.close()
            await process.held_calls.close()
            stopping.set()
            await periodic_work
            await asyncio.gather(*(client.close() for client in process.pools.retire({changes.EVERYTHING})))

    def prepare_to_stop(self) -> None:
        """Answers held calls, then closes listening streams, where some answers go. Other calls end by themselves."""
        self.process.held_calls.stop(then=self._live_access.close_listening_streams)

    async def _confirm_cache(self) -> None:
        await asyncio.wait([self.cache.confirm()], timeout=1)
        if not self.cache.is_trusted:
            self.process.leases.revoke_all(cannot_confirm())
            self._live_access.authorize_all_again()
            self.one_url.listeners.look_again()

    async def _forget_idle(self) -> None:
        self.cache.forget_idle()
        self.one_url.tool_lists.forget_idle()
        self.process.rates.forget_full()
        self.one_url.slow_servers.forget_old()
        self.one_url.listeners.keep_in_mind()
        self.process.health.forget_idle()


async def _every(seconds: float, work: Callable[[], Awaitable[None]], stopping: asyncio.Event) -> None:
    """Runs once more after `stopping` is set. Cancelling instead would lose the rows that a round is writing."""
    while True:
        is_last_round = stopping.is_set()
        try:
            await work()
        except Exception:
            logger.exception("The Gateway's periodic work failed.")
        if is_last_round:
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), seconds)
