"""One client's listening stream: tells it when its lists change, and keeps a feed from each server that it uses.

It looks again only when the cache drops something that it depends on, or when a note comes.
"""

from __future__ import annotations

import asyncio
import json
import time
from functools import partial
from math import inf

from gateway.cache.store import CONFIRM_EVERY_SECONDS
from gateway.one_url.listening.events import PROMPTS, RESOURCES, UPDATED, Event, list_changed
from gateway.one_url.listening.feeds import Feed
from gateway.one_url.listening.fingerprints import fingerprint_of
from gateway.one_url.listening.listeners import LISTED, STREAM, WATCH
from gateway.one_url.listening.outbox import Outbox
from gateway.one_url.listening.subscriptions import READY_WITHIN_SECONDS, Subscriptions, stored_subscriptions
from gateway.one_url.lists.slow_servers import DEADLINE_SECONDS
from gateway.one_url.request import Request
from gateway.one_url.servers.links.opening import key_for
from gateway.one_url.state import ENDED
from gateway.one_url.tools.server_tools import ServerTools
from gateway.one_url.uris import to_one_url

# Each holds a connection, and one of its Session's open requests.
MAX_FEEDS = 200
# By then every process knows of the change, so the client's next list is new wherever it asks.
_TELL_AFTER_SECONDS = CONFIRM_EVERY_SECONDS + 0.05
# In a note's place for a link: another stream has left the MCP session that this one shares, and unsubscribed there.
LEFT = "left"


class ClientStream:
    def __init__(self, request: Request, lists: set[str], subscriptions: Subscriptions | None) -> None:
        """A legacy client's subscriptions are stored, and so are not given."""
        self._request, self._lists, self._are_stored = request, lists, subscriptions is None
        self.audience, self.session_subject = request.audience, request.session.subject
        self.subjects: set[str] | None = None
        self.subscriptions, self.outbox = subscriptions or {}, Outbox(request)
        self.feeds: dict[str, Feed] = {}
        self.opened_at = f"{time.time_ns():020}"
        self._in_use: set[str] = set()
        self._is_outdated, self._has_old_subscriptions = asyncio.Event(), self._are_stored
        self._wishes: list[str] = []
        # By list: its fingerprint at the last look, and that of what the client listed, until it has been told once.
        self._seen: dict[str, str] = {}
        self._listed: dict[str, str] = {}
        self._told: set[str] = set()
        self._asks_all = request.client.is_modern and not lists.isdisjoint((PROMPTS, RESOURCES))
        self._expiry: asyncio.TimerHandle | None = None

    async def begin(self) -> None:
        request, notes = self._request, self._request.state.notes
        await notes.meet(self.audience)
        for kind in LISTED.values():
            if listed := notes.lasting(self.audience, kind):
                self.take_note(kind, listed)
        self._in_use.update(await request.state.links.qualifiers_in_use(request.session, request.client))
        await self._look()

    async def watch_for_ever(self) -> None:
        """Raises a Denial when the Session is over."""
        while True:
            await self._is_outdated.wait()
            await self._look()

    def stop(self) -> None:
        if self._expiry:
            self._expiry.cancel()
        for feed in self.feeds.values():
            feed.stop()

    def is_subscribed(self, qualifier: str, uri: str) -> bool:
        return uri in self.subscriptions.get(qualifier, ())

    def look_again(self) -> None:
        self._is_outdated.set()

    def take_note(self, kind: str, text: str) -> None:
        client = self._request.client
        if kind == WATCH:
            self._wishes.append(text)
        elif kind == ENDED or (kind == STREAM and client.id and text > self.opened_at):
            # MCP allows each message on one stream only, and a client's older one is often dead unnoticed.
            self._request.exchange.interrupt(None)
        for name in self._lists - self._told:
            if kind == LISTED[name]:
                self._listed[name] = text
        if kind in (LISTED[PROMPTS], LISTED[RESOURCES]) and not client.is_modern:
            # A list that is under way opens the links itself, and another process would open each a second time.
            asyncio.get_running_loop().call_later(DEADLINE_SECONDS if self._seen else 0, self._ask_all)
        self.look_again()

    def take_shared(self, event: Event) -> None:
        # An update may name a part of the resource that was subscribed to.
        subscribed = tuple(self.subscriptions.get(event.qualifier, ()))
        feed = self.feeds.get(event.qualifier)
        if event.method != UPDATED or (event.uri.startswith(subscribed) and feed and not feed.server.tools_only):
            self._tell(event)

    def _ask_all(self) -> None:
        self._asks_all = True
        self.look_again()

    def _tell(self, event: Event) -> None:
        if event.method == UPDATED:
            subscription = self.subscriptions.get(event.qualifier, {}).get(event.uri)
            shown = subscription.shown if subscription else to_one_url(event.qualifier, event.uri)
            self.outbox.add(UPDATED, {"uri": shown})
        elif event in map(list_changed, self._lists):
            self.outbox.add_list_change(event.method)

    async def _look(self) -> None:
        request, process, loop = self._request, self._request.process, asyncio.get_running_loop()
        self._is_outdated.clear()
        self.subjects = None
        wishes, self._wishes, listed, self._listed = self._wishes, [], self._listed, {}
        if listed:
            # The client may have listed on a process that heard of a change before this one.
            await asyncio.shield(process.cache.confirm())
        session, servers = await request.state.tool_lists.of_session(request.exchange.token_digest)
        # The cache drops a token that has expired, and may have done so while the lists were loading.
        self._end_at(session.token_expiries.get(request.exchange.token_digest, 0))
        for name in self._lists:
            now = await fingerprint_of(request, name)
            if {self._seen.get(name, now), listed.get(name, now)} != {now}:
                self._told.add(name)
                self._listed.pop(name, None)
                loop.call_later(_TELL_AFTER_SECONDS, self._tell, list_changed(name))
            self._seen[name] = now
        wished = [json.loads(text) for text in wishes]
        if self._are_stored and (self._has_old_subscriptions or any(not link for _, link, _ in wished)):
            self.subscriptions, self._has_old_subscriptions = await stored_subscriptions(request), False
        self._in_use.update(qualifier for qualifier, link, _ in wished if link != LEFT)
        started = self._fit_feeds(servers)
        for text, (qualifier, link, _) in zip(wishes, wished, strict=True):
            self._grant(text, self.feeds.get(qualifier), "" if qualifier in started else link)
        self.subjects = {*session.subjects, *(subject for server in servers for subject in server.subjects)}

    def _fit_feeds(self, servers: list[ServerTools]) -> set[str]:
        """Returns the qualifiers of the new ones."""
        wanted = self._in_use | self.subscriptions.keys()
        usable = [each for each in servers if each.account and (each.qualifier in wanted or self._asks(each))]
        usable.sort(key=lambda each: (each.qualifier not in self.subscriptions, each.qualifier not in self.feeds))
        earlier, self.feeds, started = self.feeds, {}, set()
        for server in usable[:MAX_FEEDS]:
            feed = earlier.get(qualifier := server.qualifier)
            if feed and (feed.server is server or (_is_alike(feed.server, server) and not feed.is_denied)):
                earlier.pop(qualifier).server = server
            else:
                feed = Feed(self._request, server, self._lists, self._tell)
                started.add(qualifier)
            self.feeds[qualifier] = feed
            feed.follow({} if server.tools_only else self.subscriptions.get(qualifier, {}))
        for feed in earlier.values():
            feed.stop()
        return started

    def _asks(self, server: ServerTools) -> bool:
        """Whether to listen to a server that the client has not used. A hosted one is not started just for that."""
        if not (self._asks_all and server.is_hosted):
            return self._asks_all
        key = key_for(self._request, *server.likeness[:2], tools_only=server.tools_only)
        return self._request.state.links.get(key) is not None

    def _grant(self, wish: str, feed: Feed | None, link: str) -> None:
        async def say_when_settled() -> None:
            if feed:
                await asyncio.wait(
                    [waiting := asyncio.create_task(feed.is_settled.wait())], timeout=READY_WITHIN_SECONDS
                )
                waiting.cancel()
            self._request.state.listeners.say_watching(self.audience, wish)

        if feed and link == LEFT:
            feed.take_over()
        elif feed and link:
            feed.use_link(link)
        if not self._request.client.is_modern:
            self._request.state.links.background.start(object(), say_when_settled)

    def _end_at(self, unix_time: float) -> None:
        if self._expiry:
            self._expiry.cancel()
        if unix_time < inf:
            end = partial(self._request.exchange.interrupt, None)
            self._expiry = asyncio.get_running_loop().call_later(unix_time - time.time(), end)


def _is_alike(one: ServerTools, other: ServerTools) -> bool:
    return (one.likeness, one.account, one.tools_only) == (other.likeness, other.account, other.tools_only)
