"""The leases of one process. Each is held only while its Session may use that server with those values."""

from __future__ import annotations

import asyncio
from contextvars import Context
from functools import partial

import msgspec

from core.changes import outdates
from egress.gateway_client import GatewayClient
from gateway.cache.routes import LiveSession, Route
from gateway.cache.store import Cache
from gateway.hosted import failures
from gateway.hosted.events import EventWriter
from gateway.hosted.lease import Lease, Revoked
from gateway.threads import SharedWork, Threads
from installations.hosted.launches import launch_for, lease_key
from installations.permits import Permit
from policy.failures.denial import Code, Denial


def key_of(route: Route, permit: Permit) -> str:
    if not route.lease_key:
        route.lease_key = lease_key(permit)
    return route.lease_key


class Leases:
    def __init__(self, cache: Cache) -> None:
        self._cache, self.events = cache, EventWriter()
        self._by_key: dict[str, Lease] = {}
        # Not the cache's threads, on which revoking must never wait.
        self._reading, self._background = Threads("launch", 2), SharedWork()
        self._client: GatewayClient | None = None
        self._is_closed = False

    def client(self, permit: Permit) -> GatewayClient:
        """All hosted servers share it. It is no Endpoint's pool, as retiring that would cut every lease."""
        if self._client is None:
            self._client = GatewayClient(permit.egress)
        return self._client

    async def ready(self, session: LiveSession, qualifier: str, route: Route, permit: Permit) -> Lease:
        """Requests that need the same lease at once wait for one opening, which outlives any of them."""
        lease = self._by_key.get(key := key_of(route, permit))
        if lease is None:
            if self._is_closed:
                raise _stopping()
            lease = self._by_key[key] = Lease(session, qualifier, route, permit)
            # In a context of its own, or its log lines would name the request that opened it.
            lease.task = Context().run(self._background.start, lease, partial(self._hold, lease))
        if not lease.is_ready:
            await lease.until_ready()
        return lease

    def drop(self, lease: Lease, why: Denial) -> None:
        """Closes the lease, and leaves its calls to learn from the runner what became of them."""
        if self._by_key.get(lease.key) is lease:
            del self._by_key[lease.key]
        lease.end(why)
        if lease.task and lease.task is not asyncio.current_task():
            lease.task.cancel()

    def after_expiry(self, subjects: set[str]) -> None:
        for lease in self._by_key.values():
            if outdates(subjects, lease.subjects):
                self._review_soon(lease)

    def revoke_all(self, why: Denial) -> None:
        for lease in list(self._by_key.values()):
            self._revoke(lease, why)

    async def close(self) -> None:
        self._is_closed = True
        tasks = [lease.task for lease in self._by_key.values() if lease.task]
        self.revoke_all(_stopping())
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._client:
            await self._client.close()

    async def _hold(self, lease: Lease) -> None:
        why = failures.dropped(lease.permit)
        try:
            launch = await self._reading.run(_encoded_launch, lease.permit)
            # A change may have come between authorizing and this lease. Any later one finds the lease in the table.
            if await self._review(lease):
                await lease.hold(self.client(lease.permit), launch, self.events)
        except Denial as denial:
            why = denial.with_traceback(None)
        except TimeoutError:
            lease.cut_calls(why := failures.silent(lease.permit))
        finally:
            self.drop(lease, why)

    def _review_soon(self, lease: Lease) -> None:
        self._background.start(object(), partial(self._review, lease))

    async def _review(self, lease: Lease) -> bool:
        """Revokes the lease unless its Session is awake and would get the same one now. Returns whether it stands."""
        try:
            session, route = await self._cache.route_of(lease.session, lease.qualifier)
        except Denial as denial:
            return self._revoke(lease, denial)
        except Exception:
            self._revoke(lease, Denial(Code.UNREACHABLE, "The Hub failed to confirm this Session's access."))
            raise
        if isinstance(permit := route.verdict, Denial):
            return self._revoke(lease, permit)
        if key_of(route, permit) != lease.key:
            return self._revoke(lease, failures.stopped(lease.permit, "its values or its build changed"))
        seconds_awake = session.seconds_until_asleep
        if seconds_awake <= 0 and lease.calls and session.last_seen:
            # Nobody put the Session to sleep: it has only been waiting for a long call.
            seconds_awake = 1
        if seconds_awake <= 0:
            return self._revoke(lease, failures.stopped(lease.permit, "its Session fell asleep"))
        if self._by_key.get(lease.key) is not lease:
            return False
        if lease.sleep_timer:
            lease.sleep_timer.cancel()
        lease.sleep_timer = asyncio.get_running_loop().call_later(seconds_awake, self._review_soon, lease)
        return True

    def _revoke(self, lease: Lease, why: Denial) -> bool:
        self.drop(lease, Revoked(why.code, why.sentence))
        lease.cut_calls(why)
        return False


def _encoded_launch(permit: Permit) -> bytes:
    return msgspec.json.encode(launch_for(permit))


def _stopping() -> Denial:
    return Denial(Code.UNREACHABLE, "This process of the Hub is stopping.", try_again=True)
