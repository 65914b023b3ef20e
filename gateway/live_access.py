"""Ends open calls and streams when a change takes their access away."""

from __future__ import annotations

from functools import partial

from core import changes
from gateway.cache.store import are_sessions
from gateway.exchange import Exchange
from gateway.process_state import ProcessState
from gateway.threads import SharedWork
from policy.failures.denial import Denial


class LiveAccess:
    def __init__(self, process: ProcessState) -> None:
        self._process, self._background = process, SharedWork()

    def after_expiry(self, subjects: set[str]) -> None:
        """Authorizes again the exchanges that depend on these cache subjects, and closes outdated connections."""
        exchanges, in_use = self._process.open_exchanges, set()
        for exchange in exchanges.of_sessions(subjects) if are_sessions(subjects) else exchanges.all():
            session, route, permit = exchange.session, exchange.route, exchange.permit
            # One that has no permit yet will meet the change when it is authorized.
            if session and route and permit and changes.outdates(subjects, session.subjects + route.subjects):
                self._background.start(object(), partial(self._authorize_again, exchange))
                in_use.add(permit.egress)
        for client in self._process.pools.retire(subjects, but=in_use):
            self._background.start(client, client.close)

    def authorize_all_again(self) -> None:
        for exchange in self._process.open_exchanges.all():
            if exchange.permit:
                self._background.start(exchange, partial(self._authorize_again, exchange))

    def close_listening_streams(self) -> None:
        for exchange in self._process.open_exchanges.all():
            if exchange.is_listening:
                self._background.start(object(), partial(_close_when_idle, exchange))

    async def _authorize_again(self, exchange: Exchange) -> None:
        try:
            _, route = await self._process.cache.route(exchange.token_digest, exchange.qualifier, wake=False)
        except Denial as denial:
            return exchange.interrupt(denial)
        if isinstance(permit := route.verdict, Denial):
            exchange.interrupt(permit)
        elif exchange.is_listening and permit != exchange.permit:
            # The stream was opened with other credentials. Its client will open another.
            exchange.interrupt(None)
        elif exchange.screen:
            exchange.screen.tools = permit.tools
        return None


async def _close_when_idle(exchange: Exchange) -> None:
    if exchange.stream:
        await exchange.stream.until_idle()
    exchange.interrupt(None)
