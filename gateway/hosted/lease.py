"""One lease at the runner: an open HTTP response, without which a Session's hosted server can't run."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator

import aiohttp
import msgspec

from egress.gateway_client import GatewayClient
from formats.hosted.runner_api import HEARTBEAT_SECONDS, KEY_HEADER, LEASE_PATH, MCP_PATH, Event, events_in
from gateway.cache.routes import LiveSession, Route
from gateway.exchange import Exchange
from gateway.hosted import failures
from gateway.hosted.events import EventWriter
from gateway.protocol.headers import dialled_url
from installations.permits import Permit
from policy.failures.denial import Denial

SILENT_AFTER_SECONDS = 2.5 * HEARTBEAT_SECONDS


class Revoked(Denial):
    """The Hub closed the lease. Authorizing again gives the reason, or the values for a new lease."""


class Lease:
    def __init__(self, session: LiveSession, qualifier: str, route: Route, permit: Permit) -> None:
        self.key, self.session, self.qualifier, self.permit = route.lease_key, session, qualifier, permit
        # The cache subjects whose expiry may take it away.
        self.subjects = session.subjects + route.subjects
        # The requests that are under way on it, but for listening streams.
        self.calls: set[Exchange] = set()
        self.is_ready = False
        self.task: asyncio.Task[None] | None = None
        # Fires when the Session would fall asleep, which no change announces.
        self.sleep_timer: asyncio.TimerHandle | None = None
        self._ended_by: Denial | None = None
        self._is_settled = asyncio.Event()

    async def until_ready(self) -> None:
        """Raises the reason if the lease ends before it is ready, or has been revoked since."""
        await self._is_settled.wait()
        if (why := self._ended_by) and (isinstance(why, Revoked) or not self.is_ready):
            # A copy for each of the requests that waited.
            raise (Revoked if isinstance(why, Revoked) else Denial)(why.code, why.sentence)

    async def hold(self, client: GatewayClient, launch: bytes, output: EventWriter) -> None:
        """Returns when the runner ends the lease or dies. Raises a Denial if it refuses, and TimeoutError if silent."""
        permit = self.permit
        url = dialled_url(permit.url.removesuffix(MCP_PATH) + LEASE_PATH)
        headers = {name.lower(): value for name, value in permit.headers.items()}
        headers |= {KEY_HEADER: self.key, "content-type": "application/json"}
        async with asyncio.timeout(SILENT_AFTER_SECONDS) as silence:
            try:
                response = await client.request("POST", url, headers, aiohttp.BytesPayload(launch))
            except Exception as error:
                raise failures.not_reached(error) from None
            try:
                if response.status != 200:
                    raise await failures.of_reply(permit, response)
                async for event in _events(response):
                    silence.reschedule(asyncio.get_running_loop().time() + SILENT_AFTER_SECONDS)
                    if event.kind == "ready":
                        self.is_ready = True
                        self._is_settled.set()
                    elif event.kind == "failed":
                        raise failures.of_fault(permit, event.fault, event.text)
                    elif event.kind != "heartbeat":
                        output.add(self.key, permit, event)
            finally:
                response.close()

    def end(self, why: Denial) -> None:
        self._ended_by = self._ended_by or why
        self._is_settled.set()
        if self.sleep_timer:
            self.sleep_timer.cancel()

    def cut_calls(self, why: Denial) -> None:
        """One that has yet to be sent will find the lease gone."""
        for exchange in self.calls:
            if exchange.was_sent:
                exchange.interrupt(why)


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[Event]:
    """Ends with the response, or where that stops making sense."""
    try:
        async for event in events_in(response.content.iter_any()):
            yield event
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, msgspec.DecodeError):
        return
