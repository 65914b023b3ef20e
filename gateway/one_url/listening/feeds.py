"""Listens to one server for one client's stream, keeps it subscribed, and comes back when the server's stream ends."""

from __future__ import annotations

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress

from gateway.one_url.listening.events import ACKNOWLEDGED, TOOLS, UPDATED, Event, event_in
from gateway.one_url.listening.subscriptions import SUBSCRIBE, UNSUBSCRIBE, Subscription, name_of_link
from gateway.one_url.request import Request
from gateway.one_url.servers.calls import ask, link_to
from gateway.one_url.servers.links.link import Link
from gateway.one_url.servers.listening import Listening
from gateway.one_url.servers.log_levels import pass_on_log_level
from gateway.one_url.servers.messages import ServerMessage
from gateway.one_url.tools.server_tools import ServerTools
from gateway.one_url.wire.errors import RpcError
from gateway.protocol.json_parts import sliced_items, value_of
from policy.failures.denial import Code, Denial

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 60
# A stream that lasted so long was no failure.
_SOUND_AFTER_SECONDS = 5
# Any other refusal stands until something in the Hub changes.
_PASSING = (Code.UNREACHABLE, Code.OUTCOME_UNKNOWN, Code.RATE_LIMITED, Code.SERVER_ERROR, Code.TOO_LARGE)
# A server allows an MCP session one stream, which another of the Session's clients may hold.
_STREAM_TAKEN = 409


class Feed:
    def __init__(self, request: Request, server: ServerTools, lists: set[str], tell: Callable[[Event], None]) -> None:
        self._request, self.server, self._lists, self._tell = request, server, lists, tell
        self._qualifier = server.qualifier
        self._wanted: dict[str, Subscription] = {}
        # The URIs that the server would not take, and those that this feed has subscribed to, each with its link.
        self.refused: set[str] = set()
        self.sent: dict[str, str] = {}
        # Set once it listens for all that is wanted, or has tried and failed.
        self.is_settled = asyncio.Event()
        self.is_denied = self._has_tried_stream = False
        self._link: Link | None = None
        self._task: asyncio.Task[None] | None = None
        self._replaced: list[asyncio.Task[None]] = []
        self._outdated = asyncio.Event()

    def follow(self, wanted: dict[str, Subscription]) -> None:
        if self._task and wanted == self._wanted:
            return
        self._wanted = wanted
        self.is_settled.clear()
        if self._link and not self._link.is_modern and self._has_tried_stream:
            self._outdated.set()
        else:
            self.restart()

    def take_over(self) -> None:
        """From another client's stream, which may have held the server's stream, and has unsubscribed."""
        self.sent.clear()
        if self._link:
            self._outdated.set()
        else:
            self.restart()

    @property
    def shares_session(self) -> bool:
        link = self._link
        return bool(self.sent or (link and link.address.session_id and not link.client_id and self._has_tried_stream))

    def use_link(self, name: str) -> None:
        """For a new MCP session, which another request has opened."""
        if not (self._link and (self._link.is_modern or self._link.inboxes or name_of_link(self._link) == name)):
            self.restart()

    def restart(self) -> None:
        if self._task and self._link and self._link.is_modern:
            # It goes on until the new stream is open, so that no update falls between them.
            self._replaced.append(self._task)
        elif self._task:
            self._task.cancel()
        self.is_settled.clear()
        self._link, self.is_denied, self._has_tried_stream = None, False, False
        self._task = self._request.state.links.background.start(object(), self._run)

    def stop(self) -> None:
        self._settle()
        if self._task:
            self._task.cancel()

    async def _run(self) -> None:
        pause, resume_from = FIRST_PAUSE_SECONDS, dict[str, str]()
        while True:
            began = time.monotonic()
            try:
                may_retry = await self._listen_once(resume_from)
            except Denial as denial:
                may_retry = denial.code in _PASSING
            if self._task is not asyncio.current_task():
                return
            self._link = None
            self._settle()
            if not may_retry:
                self.is_denied = True
                self.refused |= self._wanted.keys()
                return
            pause = FIRST_PAUSE_SECONDS if time.monotonic() - began > _SOUND_AFTER_SECONDS else pause
            await asyncio.sleep(pause * random.uniform(0.5, 1))  # noqa: S311
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    async def _listen_once(self, resume_from: dict[str, str]) -> bool:
        """Returns whether to try again."""
        link = self._link = await link_to(self._request, self._qualifier)
        self.refused.clear()
        if link.is_modern:
            return await self._listen_modern(link)
        has_begun = asyncio.Event()
        keeping = asyncio.create_task(self._keep_subscribed(link, has_begun))
        try:
            self._has_tried_stream = self._has_news(link)
            if self._has_tried_stream and await self._listen_legacy(link, has_begun.set, resume_from):
                return True
            # With no stream, the server can still tell of updates on the streams of calls.
            has_begun.set()
            await keeping
            return True
        finally:
            keeping.cancel()

    def _has_news(self, link: Link) -> bool:
        is_own_session = link.client_id and (link.address.session_id or link.inboxes)
        return bool(is_own_session or self._wanted or self._announced_lists(link))

    def _announced_lists(self, link: Link) -> list[str]:
        """Tools count always, since a server's word of a change has the Hub check them at once."""
        return [name for name in {TOOLS, *self._lists} if link.capabilities.get(name, {}).get("listChanged")]

    async def _listen_modern(self, link: Link) -> bool:
        wanted: dict[str, object] = {f"{name}ListChanged": True for name in sorted(self._announced_lists(link))}
        if self._wanted:
            wanted["resourceSubscriptions"] = list(self._wanted)
        if not wanted:
            return False
        listening = Listening(self._request, link, self._take, wanted)
        await listening.run(is_counted=False)
        return listening.refusal is None or listening.refusal.status == 429 or listening.refusal.status >= 500

    async def _listen_legacy(self, link: Link, on_begun: Callable[[], None], resume_from: dict[str, str]) -> bool:
        """False if the server offers no stream."""
        listening, name = Listening(self._request, link, self._take, {}), name_of_link(link)
        listening.on_begun, listening.last_event_id = on_begun, resume_from.pop(name, "")
        is_resuming = bool(listening.last_event_id)
        if link.inboxes:
            await listening.on_shared_stream()
            return True
        await listening.run(is_counted=False)
        if (refusal := listening.refusal) is None:
            resume_from.clear()
            resume_from[name] = listening.last_event_id
            return True
        if refusal.status == _STREAM_TAKEN:
            await self._subscribe(link)
        elif refusal.status in (400, 404) and link.address.session_id:
            # Either the MCP session is gone, or the server has no route for GET. A ping replaces one that is gone.
            with suppress(RpcError):
                await ask(self._request, self._qualifier, "ping", {}, is_recorded=False)
            return is_resuming or await link_to(self._request, self._qualifier) is not link
        return is_resuming or refusal.status in (_STREAM_TAKEN, 429) or refusal.status >= 500

    async def _keep_subscribed(self, link: Link, has_begun: asyncio.Event) -> None:
        # Some servers hold their headers back until the first event.
        with suppress(TimeoutError):
            await asyncio.wait_for(has_begun.wait(), FIRST_PAUSE_SECONDS)
        await pass_on_log_level(self._request, link)
        pause = FIRST_PAUSE_SECONDS
        while True:
            self._outdated.clear()
            try:
                await self._subscribe(link)
            except Denial:
                self._settle()
                await asyncio.sleep(pause := min(2 * pause, LONGEST_PAUSE_SECONDS))
                continue
            if not self._outdated.is_set():
                self._settle()
            await self._outdated.wait()

    async def _subscribe(self, link: Link) -> None:
        name = name_of_link(link)
        for uri in self.sent.keys() - self._wanted.keys():
            if self.sent.pop(uri, None) == name:
                with suppress(RpcError):
                    await ask(self._request, self._qualifier, UNSUBSCRIBE, {"uri": uri})
        for uri, subscription in self._wanted.items():
            if name not in (subscription.sent_on, self.sent.get(uri)) and uri not in self.refused:
                try:
                    await ask(self._request, self._qualifier, SUBSCRIBE, {"uri": uri})
                    self.sent[uri] = name
                except RpcError:
                    self.refused.add(uri)

    async def _take(self, message: ServerMessage) -> None:
        request, pacer = self._request, self._request.exchange.allowance.pacer
        if message.method == ACKNOWLEDGED and self._link and self._link.is_modern:
            honoured = await request.members((await request.members(message.params)).get("notifications"))
            uris = await pacer.run(sliced_items(honoured.get("resourceSubscriptions", b"[]")))
            if self._task is asyncio.current_task():
                self.refused = self._wanted.keys() - {uri for uri in map(value_of, uris) if isinstance(uri, str)}
                self._settle()
        elif (event := await event_in(message, self._qualifier, pacer)) is None or self.server.tools_only:
            return
        elif self._link and not (self._link.is_modern or self._link.client_id):
            # The Session's other clients share this MCP session, and may not have been given its stream.
            request.state.listeners.publish(request.audience, event)
        elif event.method != UPDATED or self._wanted or not request.client.is_modern:
            self._tell(event)

    def _settle(self) -> None:
        self.is_settled.set()
        while self._replaced:
            self._replaced.pop().cancel()
