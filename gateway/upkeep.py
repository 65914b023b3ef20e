"""The slow things that a call can need: first pins, fresh tokens, and having tools verified."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Collection
from functools import partial

from gateway.cache import Cache
from gateway.routes import LiveSession, Route
from gateway.threads import SharedWork, Threads
from installations.checks import check_in_background, heed_challenge, run_check
from installations.credentials import Credentials, after_refusal, calls_an_issuer, credentials_for
from installations.permits import Permit
from installations.tool_pins import record_offers
from installations.tool_rules import Offer
from policy.clients.failures import CredentialRefused
from policy.denial import Code, Denial

VERIFY_AT_MOST_EVERY_SECONDS = 5


class Upkeep:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._quick, self._slow = Threads("upkeep", 2), Threads("remote", 32, keep_connections=False)
        self._shared = SharedWork()
        self._verified_at: dict[int, float] = {}

    async def pin_first(self, session: LiveSession, route: Route) -> None:
        """No agent sees a tool before it is pinned."""
        check = partial(self._slow.run, run_check, route.installation_id, session.caller.member_id)
        failure = await self._shared.once(("pin", route.installation_id, session.caller.member_id), check)
        if failure:
            raise Denial(Code.UNREACHABLE if failure.code == Code.TOO_LARGE else failure.code, failure.sentence)
        # Another process may have pinned them first, and we have yet to hear of it.
        self._cache.expire({route.subjects[0]})

    async def renew(self, route: Route, permit: Permit) -> None:
        threads = self._slow if calls_an_issuer(permit) else self._quick
        route.credentials = await self._shared.once(route, partial(threads.run, credentials_for, permit))

    async def after_refusal(
        self, route: Route, permit: Permit, sent: Credentials, refused: CredentialRefused, *, may_renew: bool
    ) -> Credentials:
        if not calls_an_issuer(permit):
            if refused.status == 401 and not permit.values:
                self._shared.start(("challenge", route), partial(self._quick.run, heed_challenge, permit, refused))
            self.verify_soon(route, permit)
            raise refused
        renewal = partial(self._slow.run, after_refusal, permit, sent, refused, may_renew=may_renew)
        key = (route, id(sent), refused.status, refused.challenge, may_renew)
        try:
            route.credentials = renewed = await self._shared.once(key, renewal)
        except CredentialRefused:
            self.verify_soon(route, permit)
            raise
        return renewed

    async def record(self, route: Route, offers: Collection[Offer]) -> None:
        await self._quick.run(record_offers, route.installation_id, offers, complete=False)
        self._cache.expire({route.subjects[0]})

    def verify_soon(self, route: Route, permit: Permit) -> None:
        """However often a server or an agent gives cause, one check runs every few seconds, and one after the last."""

        async def verify() -> None:
            last = self._verified_at.get(route.installation_id, float("-inf"))
            await asyncio.sleep(max(0, last + VERIFY_AT_MOST_EVERY_SECONDS - time.monotonic()))
            self._verified_at[route.installation_id] = time.monotonic()
            await self._quick.run(check_in_background, route.installation_id, permit.caller.member_id)

        self._shared.start(("verify", route.installation_id), verify)
