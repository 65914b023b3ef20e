"""Gets a request the link to its server: from memory, from another process by the database, or by a handshake."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from functools import partial

from gateway.cache.routes import Route
from gateway.hosted.lease import Revoked
from gateway.one_url.request import Request
from gateway.one_url.servers.links.handshakes import Handshake
from gateway.one_url.servers.links.link import Link
from gateway.one_url.servers.links.sse_streams import open_sse_link
from gateway.one_url.servers.links.store import Key, OnOpen
from installations.health.tool_listing import START_SECONDS
from installations.permits import Permit
from policy.failures.denial import Code, Denial

HANDSHAKE_SECONDS = 30
_ON_OPEN_SECONDS = 1
# A server that has since learnt the client's era would not fail, so only asking again finds that out.
_ERA_KEPT_SECONDS = 600


def key_of(request: Request, permit: Permit) -> Key:
    return key_for(request, permit.installation_id, permit.revision_id, tools_only=permit.tools.tools_only)


def key_for(request: Request, installation_id: int, revision_id: int, *, tools_only: bool) -> Key:
    """The handshake of a server that is limited to tools shows no other capability, so that is part of it."""
    whose = request.client.id or request.client.version
    return request.session.subject, whose, installation_id, revision_id, tools_only


def held_link(request: Request, key: Key) -> Link | None:
    if (link := request.state.links.get(key)) and link.inboxes:
        # The stream is authorized again after each change, by when the token that opened it may be gone.
        link.inboxes.exchange.token_digest = request.exchange.token_digest
    return link


async def open_link(request: Request, qualifier: str, route: Route, permit: Permit) -> Link:
    """Requests that need the same link at once wait for one handshake."""
    key = key_of(request, permit)
    return await request.state.links.background.once(key, partial(_open, request, qualifier, route, permit, key))


async def _open(request: Request, qualifier: str, route: Route, permit: Permit, key: Key) -> Link:
    links, ids = request.state.links, route.session_ids
    name = ids.channel(f"link {key[1]} {key[4]}")
    link, is_new = None if permit.transport == "sse" else await links.stored(name, ids), False
    if link is None:
        if permit.program:
            # A build may take minutes, which must not count against the handshake. That will meet a revocation itself.
            with suppress(Revoked):
                await request.process.leases.ready(request.session, qualifier, route, permit)
        link = own = await _shake_hands(request, qualifier, permit)
        link.name, link.client_id = name, request.client.id
        if link.address.session_id:
            link = await links.share(link, request.exchange, ids)
        is_new = link is own
    links.hold(key, link)
    if is_new and links.on_open:
        hooks = [links.background.start(object(), partial(_run, hook, request, link)) for hook in links.on_open]
        await asyncio.wait(hooks, timeout=_ON_OPEN_SECONDS)
    return link


async def _run(hook: OnOpen, request: Request, link: Link) -> None:
    await hook(request, link.qualifier, link)


async def _shake_hands(request: Request, qualifier: str, permit: Permit) -> Link:
    seconds = HANDSHAKE_SECONDS + (START_SECONDS if permit.program else 0)
    handshake = Handshake(request.process, request.exchange, request.client, qualifier, is_hosted=bool(permit.program))
    other_era, is_modern = request.state.links.of_other_era, request.client.is_modern
    which = permit.installation_id, permit.revision_id, is_modern
    is_other = other_era.get(which, 0) > time.monotonic()
    try:
        async with asyncio.timeout(seconds):
            if permit.transport == "sse":
                return await open_sse_link(handshake)
            # A server of both eras is met in the client's own, as it would be at its own URL.
            link = await handshake.with_any_era(modern_first=is_modern != is_other)
    except TimeoutError:
        sentence = f"{permit.policy.label} did not finish its handshake within {seconds} s."
        raise Denial(Code.UNREACHABLE, sentence, try_again=True) from None
    if link.is_modern == is_modern:
        other_era.pop(which, None)
    elif not (is_other or handshake.met_failure):
        other_era[which] = time.monotonic() + _ERA_KEPT_SECONDS
    return link
