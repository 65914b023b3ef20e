"""Gets the OAuth and identity tokens that calls carry. That blocks, so it runs in threads."""

from __future__ import annotations

from functools import partial

from gateway.cache.routes import Route
from gateway.threads import SharedWork, Threads
from installations.credentials.headers import Credentials, after_refusal, calls_an_issuer, credentials_for
from installations.oauth.refresh import stored_token
from installations.permits import Permit
from policy.failures.connection_failures import CredentialRefused


class Tokens:
    def __init__(self) -> None:
        self._shared, self._local = SharedWork(), Threads("tokens", 2)
        self._from_issuers = Threads("issuers", 32, for_each_party=4, keep_connections=False)

    async def renew(self, route: Route, permit: Permit) -> None:
        """Gives the route fresh credentials."""
        threads = self._from_issuers if calls_an_issuer(permit) else self._local
        renewal = partial(threads.run_for, permit.policy.origin, partial(credentials_for, permit))
        route.use_credentials(await self._shared.once(route, renewal))

    async def renew_refused(
        self, route: Route, permit: Permit, sent: Credentials, refused: CredentialRefused, *, may_renew: bool
    ) -> Credentials:
        """Credentials in place of those that the server refused. Raises `refused` if none would help."""
        renewal = partial(after_refusal, permit, sent, refused, may_renew=may_renew)
        key = (route, id(sent), refused.status, refused.challenge, may_renew)
        renewed = await self._shared.once(key, partial(self._from_issuers.run_for, permit.policy.origin, renewal))
        route.use_credentials(renewed)
        return renewed

    async def stored_token(self, permit: Permit) -> str | None:
        """The account's access token, which another process may have refreshed."""
        if permit.connection_id is None:
            return None
        return await self._local.run_for(permit.policy.origin, partial(stored_token, permit.connection_id))
