"""Sessions and Routes in memory, so that a warm call makes no query. A change drops what it outdates."""

from __future__ import annotations

import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from math import inf
from typing import TypeVar
from uuid import UUID

from core.changes import expired_since, latest_number, outdates
from gateway.cache.routes import (
    Likeness,
    LiveSession,
    Route,
    load_route,
    load_session,
    load_session_by_id,
    not_installed,
    unauthorized,
)
from gateway.threads import SharedWork, Threads
from policy.failures.denial import Code, Denial
from sessions.models import SLEEPS_AFTER

# Changes made by other processes are looked for this often.
CONFIRM_EVERY_SECONDS = 0.25
# A cache that could not be confirmed for this long may hold revoked access, and is not used.
TRUSTED_FOR_SECONDS = 5
_NOTE_SEEN_EVERY_SECONDS = 60
_SLEEPS_AFTER_SECONDS = SLEEPS_AFTER.total_seconds()
_MAX_LOADS = 20

_Key = TypeVar("_Key")


class Cache:
    def __init__(self) -> None:
        # Each is told the subjects of every expiry, once the cache has dropped them.
        self.listeners: list[Callable[[set[str]], None]] = []
        # By each Session's own subject, and by the digest of each of its tokens.
        self._sessions: dict[str, LiveSession] = {}
        self._by_token: dict[str, LiveSession] = {}
        self._alike: dict[Likeness, Route] = {}
        # The one URL makes its short reads in these threads too.
        self.threads, self._confirming = Threads("load", 4), Threads("confirm", 1)
        self._shared = SharedWork()
        # For each load under way, what has expired since it began.
        self._loading: dict[object, set[str]] = {}
        self._number, self._confirmed_at = 0, float("-inf")
        # By the subject of each Session that has a lifetime, the timer that expires it then. No change announces that.
        self._endings: dict[str, asyncio.TimerHandle] = {}
        # Sessions whose last_seen_at is due to be written.
        self.seen: set[UUID] = set()

    async def start(self) -> None:
        self._number = await self._confirming.run(latest_number)

    async def session(self, token_digest: str, *, wake: bool = True) -> LiveSession:
        """The token may have expired. Without `wake`, looking does not count as the Session's own request."""
        if not token_digest:
            raise unauthorized()
        if not self.is_trusted:
            await self._confirm_or_refuse()
        for _ in range(_MAX_LOADS):
            if session := self._by_token.get(token_digest):
                idle = time.time() - session.last_seen
                if not wake or idle < _NOTE_SEEN_EVERY_SECONDS or session.token_expiries[token_digest] <= time.time():
                    return session
                if idle < _SLEEPS_AFTER_SECONDS:
                    session.last_seen += idle
                    self.seen.add(session.id)
                    return session
            await self._shared.once((token_digest, wake), partial(self._load_session, load_session, token_digest, wake))
        raise _too_busy()

    async def route(self, token_digest: str, qualifier: str, *, wake: bool = True) -> tuple[LiveSession, Route]:
        """The Session and the Route are both current on return, since the last look at them does not wait."""
        for _ in range(_MAX_LOADS):
            session = await self.session(token_digest, wake=wake)
            if route := session.routes.get(qualifier):
                return session, route
            if qualifier not in session.qualifiers:
                raise not_installed(session, qualifier)
            await self._shared.once((session, qualifier), partial(self._load_route, session, qualifier))
        raise _too_busy()

    async def route_of(self, known: LiveSession, qualifier: str) -> tuple[LiveSession, Route]:
        """The same for what outlasts any one of a Session's tokens. It never wakes the Session."""
        has_loaded = False
        for _ in range(_MAX_LOADS):
            if not self.is_trusted:
                await self._confirm_or_refuse()
            session = self._sessions.get(known.subject)
            # Only the database knows whether another process has kept the Session awake.
            if session is None or (session.seconds_until_asleep <= 0 and not has_loaded):
                await self._shared.once(known.id, partial(self._load_session, load_session_by_id, known.id))
                has_loaded = True
            elif route := session.routes.get(qualifier):
                return session, route
            elif qualifier not in session.qualifiers:
                raise not_installed(session, qualifier)
            else:
                await self._shared.once((session, qualifier), partial(self._load_route, session, qualifier))
        raise _too_busy()

    @property
    def is_trusted(self) -> bool:
        return time.monotonic() - self._confirmed_at < TRUSTED_FOR_SECONDS

    def confirm(self) -> asyncio.Task[None]:
        return self._shared.start("confirm", self._confirm)

    def expire(self, subjects: set[str]) -> None:
        for expired in self._loading.values():
            expired |= subjects
        for subject in self._endings.keys() & subjects:
            # Whatever still depends on the Session loads it again, which sets a new timer.
            self._endings.pop(subject).cancel()
        if are_sessions(subjects):
            # Sessions end too often for a look at all the others.
            for subject in self._sessions.keys() & subjects:
                self._drop(self._sessions[subject])
        else:
            self._drop_sessions(lambda session: outdates(subjects, session.subjects))
            for session in self._sessions.values():
                session.routes = _current(session.routes, subjects)
            self._alike = _current(self._alike, subjects)
        for listener in self.listeners:
            listener(subjects)

    def forget_idle(self) -> None:
        fell_asleep = time.time() - _SLEEPS_AFTER_SECONDS
        self._drop_sessions(lambda session: session.last_seen < fell_asleep)
        self._alike = {route.likeness: route for each in self._sessions.values() for route in each.routes.values()}
        for session in self._sessions.values():
            self._drop_expired_tokens(session)

    def _drop_expired_tokens(self, session: LiveSession) -> None:
        """A client gets a new one every hour. One under which a call is still running is loaded again if need be."""
        now = time.time()
        for token_digest in [each for each, expires_at in session.token_expiries.items() if expires_at <= now]:
            del self._by_token[token_digest], session.token_expiries[token_digest]
            session.token_qualifiers.pop(token_digest, None)

    def _drop_sessions(self, is_outdated: Callable[[LiveSession], bool]) -> None:
        for session in list(filter(is_outdated, self._sessions.values())):
            self._drop(session)

    def _drop(self, session: LiveSession) -> None:
        del self._sessions[session.subject]
        for token_digest in session.token_expiries:
            del self._by_token[token_digest]

    async def _confirm(self) -> None:
        asked_at = time.monotonic()
        self._number, subjects = await self._confirming.run(expired_since, self._number)
        self._confirmed_at = asked_at
        if subjects:
            self.expire(subjects)

    async def _confirm_or_refuse(self) -> None:
        with suppress(Denial, TimeoutError):
            await asyncio.wait_for(asyncio.shield(self.confirm()), 1)
        if not self.is_trusted:
            raise cannot_confirm()

    async def _load_session(self, load: Callable[..., LiveSession], *arguments: object) -> None:
        with self._watching() as expired:
            session = await self.threads.run(load, *arguments)
        if outdates(expired, session.subjects):
            return
        # Another token may have loaded the Session already, and its Routes are still good.
        cached = self._sessions.setdefault(session.subject, session)
        self._by_token |= dict.fromkeys(session.token_expiries, cached)
        cached.token_expiries |= session.token_expiries
        cached.token_qualifiers |= session.token_qualifiers
        cached.last_seen = max(cached.last_seen, session.last_seen)
        if session.ends_at < inf and session.subject not in self._endings:
            loop, seconds_left = asyncio.get_running_loop(), session.ends_at - time.time()
            self._endings[session.subject] = loop.call_later(seconds_left, self.expire, {session.subject})

    async def _load_route(self, session: LiveSession, qualifier: str) -> None:
        with self._watching() as expired:
            route = await self.threads.run(load_route, session, qualifier, self._alike)
        if not outdates(expired, route.subjects):
            session.routes[sys.intern(qualifier)] = self._alike[route.likeness] = route

    @contextmanager
    def _watching(self) -> Iterator[set[str]]:
        """Collects the subjects that expire during a load, since what it read may be outdated when it comes back."""
        key = object()
        try:
            yield self._loading.setdefault(key, set())
        finally:
            del self._loading[key]


def are_sessions(subjects: set[str]) -> bool:
    return all(subject.startswith("session:") for subject in subjects)


def _current(routes: dict[_Key, Route], expired: set[str]) -> dict[_Key, Route]:
    return {key: route for key, route in routes.items() if not outdates(expired, route.subjects)}


def cannot_confirm() -> Denial:
    return Denial(Code.UNREACHABLE, "The Hub can't confirm access against its database just now.", try_again=True)


def _too_busy() -> Denial:
    return Denial(Code.UNREACHABLE, "This Session's set-up kept changing while the Gateway read it.", try_again=True)
