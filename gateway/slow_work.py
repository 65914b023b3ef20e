"""The slow things that a call can need: first pins, fresh tokens, and having tools verified."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Collection
from functools import partial

from gateway.cache.routes import LiveSession, Route
from gateway.cache.store import Cache
from gateway.threads import SharedWork, Threads
from installations.credentials.headers import Credentials, after_refusal, calls_an_issuer, credentials_for
from installations.health.checks import check_in_background, heed_challenge, run_check
from installations.oauth.refresh import stored_token
from installations.permits import Permit
from installations.tools.sightings import record_session_list
from installations.tools.versions import ToolVersion
from policy.connection_failures import CredentialRefused
from policy.denial import Code, Denial

VERIFY_AT_MOST_EVERY_SECONDS = 5
WAIT_FOR_A_CHECK_SECONDS = 3


class SlowWork:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._quick, self._slow = Threads("upkeep", 2), Threads("remote", 32, keep_connections=False)
        self._shared = SharedWork()
        self._verified_at: dict[tuple[int, int | None], float] = {}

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

    async def stored_token(self, permit: Permit) -> str | None:
        """The account's access token, which another process may have refreshed."""
        return None if permit.connection_id is None else await self._quick.run(stored_token, permit.connection_id)

    async def after_refusal(
        self, route: Route, permit: Permit, sent: Credentials, refused: CredentialRefused, *, may_renew: bool
    ) -> Credentials:
        if not calls_an_issuer(permit):
            if refused.status == 401 and not permit.values:
                self._shared.start(("challenge", route), partial(self._quick.run, heed_challenge, permit, refused))
            self.verify_soon(permit)
            raise refused
        renewal = partial(self._slow.run, after_refusal, permit, sent, refused, may_renew=may_renew)
        key = (route, id(sent), refused.status, refused.challenge, may_renew)
        try:
            route.credentials = renewed = await self._shared.once(key, renewal)
        except CredentialRefused:
            self.verify_soon(permit)
            raise
        return renewed

    async def record(self, route: Route, permit: Permit, versions: Collection[ToolVersion]) -> None:
        whose = permit.installation_id, permit.account_member_id, permit.caller.session
        await self._quick.run(record_session_list, *whose, versions)
        self._cache.expire({route.subjects[0]})

    def verify_soon(self, permit: Permit) -> None:
        """However often a server or an agent gives cause, an account is checked every few seconds at most."""
        account = (permit.installation_id, permit.account_member_id)

        async def verify() -> None:
            await asyncio.sleep(self._seconds_until_next_check(account))
            self._verified_at[account] = time.monotonic()
            await self._quick.run(check_in_background, permit.installation_id, permit.caller.member_id)

        self._shared.start(("verify", account), verify)

    async def verify_now(self, route: Route, permit: Permit) -> None:
        """Waits a moment for a check of the account, unless it has just had one."""
        account = (permit.installation_id, permit.account_member_id)

        async def verify() -> None:
            if self._seconds_until_next_check(account):
                return self.verify_soon(permit)
            self._verified_at[account] = time.monotonic()
            await self._slow.run(run_check, permit.installation_id, permit.caller.member_id)
            return self._cache.expire({route.subjects[0]})

        await asyncio.wait([self._shared.start(("verify now", account), verify)], timeout=WAIT_FOR_A_CHECK_SECONDS)

    def _seconds_until_next_check(self, account: tuple[int, int | None]) -> float:
        return max(0, self._verified_at.get(account, float("-inf")) + VERIFY_AT_MOST_EVERY_SECONDS - time.monotonic())
