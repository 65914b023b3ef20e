"""Each Session's tools in memory, so that a warm list makes no query. The cache's expiries drop what they outdate."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from core.changes import outdates
from gateway.cache.routes import LiveSession
from gateway.cache.store import Cache, are_sessions
from gateway.one_url.tools.loading import load_servers
from gateway.one_url.tools.recently_used import RecentlyUsed
from gateway.one_url.tools.search.indexes import Indexes
from gateway.one_url.tools.server_tools import Key, ServerTools
from gateway.slow_work.checks import Checks
from gateway.threads import SharedWork, Threads
from installations.permits import AccountKey
from sessions.models import SLEEPS_AFTER

# A list has an account checked whose last check is older than this.
STALE_AFTER = timedelta(minutes=10)
_ASK_AGAIN_SECONDS, _ASK_AGAIN_FOR_FIRST_LIST_SECONDS = 60, 5
# After so many loads in a row that an expiry overtook, the last will do. Each call is authorized in any case.
_MAX_LOADS = 3
_MAX_BYTES_OF_PAGES = 32 * 1024 * 1024


@dataclass(slots=True, eq=False)
class _View:
    session: LiveSession
    servers: dict[str, ServerTools] = field(default_factory=dict)

    def outdated(self, qualifiers: Iterable[str]) -> list[str]:
        return [each for each in qualifiers if not ((server := self.servers.get(each)) and server.is_current)]


class ToolLists:
    def __init__(self, cache: Cache, checks: Checks) -> None:
        self._cache, self._checks, self._shared = cache, checks, SharedWork()
        self.indexes = Indexes()
        # Finished results of `tools/list`. Their keys hold the fingerprint of their tools, so none can be outdated.
        self.pages: RecentlyUsed[bytes] = RecentlyUsed(_MAX_BYTES_OF_PAGES)
        # By the Session's subject.
        self._views: dict[str, _View] = {}
        self._alike: dict[Key, ServerTools] = {}
        # For each load under way, what has expired since it began.
        self._loading: dict[object, set[str]] = {}
        # A call needs one server, and must not wait while other Sessions load hundreds.
        self._for_lists, self._for_calls = Threads("tool-lists", 2), Threads("tool-names", 2)
        self._ask_again_at: dict[AccountKey, float] = {}
        cache.listeners.append(self._after_expiry)

    async def of_session(self, token_digest: str) -> tuple[LiveSession, list[ServerTools]]:
        """All of the Session's servers, by qualifier."""
        session = await self._cache.session(token_digest, wake=False)
        return session, await self._current(session, session.qualifiers, self._for_lists)

    async def of_server(self, session: LiveSession, qualifier: str) -> ServerTools:
        return (await self._current(session, (qualifier,), self._for_calls))[0]

    def check_stale(self, servers: Iterable[ServerTools]) -> None:
        """Queues checks and waits for nothing. What a check finds comes back as an expiry."""
        now, due = time.monotonic(), []
        for server in servers:
            # A check would start a hosted server, whose build can't have changed.
            if server.is_hosted and server.is_pinned:
                continue
            if server.account and self._ask_again_at.get(server.account, now) <= now:
                wait = _ASK_AGAIN_SECONDS if server.is_pinned else _ASK_AGAIN_FOR_FIRST_LIST_SECONDS
                self._ask_again_at[server.account] = now + wait
                due.append(server.account)
        if due:
            self._checks.check_if_stale(due, STALE_AFTER)

    def forget_idle(self) -> None:
        now, fell_asleep = time.monotonic(), time.time() - SLEEPS_AFTER.total_seconds()
        self._views = {key: view for key, view in self._views.items() if view.session.last_seen >= fell_asleep}
        in_use = {server for view in self._views.values() for server in view.servers.values()}
        self._alike = {key: server for key, server in self._alike.items() if server in in_use}
        self._ask_again_at = {account: at for account, at in self._ask_again_at.items() if at > now}
        self.indexes.kept.forget_idle()
        self.pages.forget_idle()

    async def _current(self, session: LiveSession, qualifiers: tuple[str, ...], threads: Threads) -> list[ServerTools]:
        view = self._views.get(session.subject)
        # The cache makes a new LiveSession whenever the Session, its member or its Repo has changed.
        if view is None or view.session is not session:
            view = self._views[session.subject] = _View(session)
        for _ in range(_MAX_LOADS):
            if not (outdated := view.outdated(qualifiers)):
                break
            await self._shared.once((view, qualifiers), partial(self._load, view, outdated, threads))
        return [view.servers[each] for each in qualifiers]

    async def _load(self, view: _View, qualifiers: Collection[str], threads: Threads) -> None:
        key = object()
        expired = self._loading[key] = set[str]()
        try:
            work = partial(load_servers, view.session, qualifiers, self._alike)
            servers = await threads.run_for(view.session.subject, work)
        finally:
            del self._loading[key]
        for qualifier, server in servers.items():
            if not outdates(expired, server.subjects):
                server = self._alike.setdefault(server.key, server)
            elif self._alike.get(server.key) is not server:
                server.is_current = False
            view.servers[qualifier] = server

    def _after_expiry(self, subjects: set[str]) -> None:
        for expired in self._loading.values():
            expired |= subjects
        for subject in subjects:
            self._views.pop(subject, None)
        if not are_sessions(subjects):
            for key in [key for key, server in self._alike.items() if outdates(subjects, server.subjects)]:
                self._alike.pop(key).is_current = False
