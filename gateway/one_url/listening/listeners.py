"""The clients' streams that this process holds, and how news from any process finds them.

Notes are addressed to an audience: a legacy client's id, or for the clients that have none, their Session's.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Protocol

from core.changes import outdates
from gateway.cache.store import Cache, are_sessions
from gateway.client_notes import Notes
from gateway.limits.pacing import Pacer
from gateway.one_url.listening.events import LISTS, Event, event_in
from gateway.one_url.servers.messages import ServerMessage

# Kinds of note. The first lasts, and says when the client's stream was opened, or nothing once that has closed.
STREAM, WATCH, _WATCHING, _EVENT = "stream", "watch", "watching", "event"
# These last too, and hold the fingerprint of what the client last listed.
LISTED = {name: f"listed {name}" for name in LISTS}
# Of one audience's events, so many go to the other processes in each round.
MAX_SHARED_EVENTS = 100
_SHARE_AFTER_SECONDS = 0.1


class Listener(Protocol):
    audience: str
    session_subject: str
    # The cache subjects that it depends on. None while it finds that out.
    subjects: set[str] | None

    def is_subscribed(self, qualifier: str, uri: str) -> bool: ...

    def look_again(self) -> None: ...

    def take_note(self, kind: str, text: str) -> None: ...

    def take_shared(self, event: Event) -> None: ...


class Listeners:
    def __init__(self, cache: Cache, notes: Notes, ended: str) -> None:
        """`ended` is the kind of note which says that a client has ended its MCP session."""
        self._notes = notes
        self._by_audience: dict[str, set[Listener]] = {}
        self._by_session: dict[str, set[Listener]] = {}
        self._unshared: dict[str, dict[Event, None]] = {}
        self._is_sharing = False
        self._waiting: dict[str, asyncio.Event] = {}
        cache.listeners.append(self._after_expiry)
        for kind in (STREAM, WATCH, ended, *LISTED.values()):
            notes.listeners[kind].append(partial(self._pass_note, kind))
        notes.listeners[_WATCHING].append(self._note_watching)
        notes.listeners[_EVENT].append(self._take_shared)

    @contextmanager
    def holding(self, listener: Listener) -> Iterator[None]:
        places = [(self._by_audience, listener.audience), (self._by_session, listener.session_subject)]
        for index, key in places:
            index.setdefault(key, set()).add(listener)
        try:
            yield
        finally:
            for index, key in places:
                index[key].remove(listener)
                if not index[key]:
                    del index[key]

    def of(self, audience: str) -> list[Listener]:
        return list(self._by_audience.get(audience, ()))

    def look_again(self) -> None:
        for listeners in self._by_session.values():
            for listener in listeners:
                listener.look_again()

    def keep_in_mind(self) -> None:
        """Notes are read only for as long as the process knows a client."""
        for audience in self._by_audience:
            self._notes.keep_in_mind(audience)

    def publish(self, audience: str, event: Event) -> None:
        """Tells all of the audience's streams that want it, on every process."""
        for listener in self.of(audience):
            listener.take_shared(event)
        if not self._unshared:
            asyncio.get_running_loop().call_later(_SHARE_AFTER_SECONDS, self._share)
        if len(events := self._unshared.setdefault(audience, {})) < MAX_SHARED_EVENTS:
            events[event] = None

    async def publish_from(self, audience: str, qualifier: str, pacer: Pacer, message: ServerMessage) -> None:
        if event := await event_in(message, qualifier, pacer):
            self.publish(audience, event)

    async def have_watch(self, audience: str, wish: list[str], seconds: float) -> None:
        """Has the audience's streams listen to a server, and if it has any, waits so long for one to say it does."""
        self._waiting[text := json.dumps(wish)] = is_watching = asyncio.Event()
        try:
            self._notes.post(audience, WATCH, text)
            if not seconds:
                return
            async with asyncio.timeout(seconds):
                if audience not in self._by_audience:
                    # Another process may have opened the client's stream a moment ago.
                    await self._notes.pass_on()
                if audience in self._by_audience or self._notes.lasting(audience, STREAM):
                    await is_watching.wait()
        except TimeoutError:
            pass
        finally:
            self._waiting.pop(text, None)

    def say_watching(self, audience: str, text: str) -> None:
        if text in self._waiting:
            self._waiting[text].set()
        else:
            self._notes.post(audience, _WATCHING, text)

    def _note_watching(self, _: str, text: str) -> None:
        if text in self._waiting:
            self._waiting[text].set()

    def _after_expiry(self, subjects: set[str]) -> None:
        for session in subjects if are_sessions(subjects) else self._by_session:
            for listener in self._by_session.get(session, ()):
                if listener.subjects is None or outdates(subjects, listener.subjects):
                    listener.look_again()

    def _pass_note(self, kind: str, audience: str, text: str) -> None:
        for listener in self.of(audience):
            listener.take_note(kind, text)

    def _share(self) -> None:
        unshared, self._unshared, self._is_sharing = self._unshared, {}, True
        try:
            for audience, events in unshared.items():
                for event in events:
                    self._notes.post(audience, _EVENT, json.dumps(event))
        finally:
            self._is_sharing = False

    def _take_shared(self, audience: str, text: str) -> None:
        # A note also comes back to the process that posts it, whose streams have had the event.
        for listener in [] if self._is_sharing else self.of(audience):
            listener.take_shared(Event(*json.loads(text)))
