"""Answers a list of prompts, resources or templates by asking all of the Session's servers at once."""

from __future__ import annotations

import asyncio
from functools import partial

from msgspec import Raw

from gateway.limits.memory import Reservation
from gateway.limits.pacing import Sliced
from gateway.one_url.listening.events import list_changed
from gateway.one_url.listening.fingerprints import note_listed
from gateway.one_url.lists.entries import ListKind
from gateway.one_url.lists.server_lists import ServerList
from gateway.one_url.request import Request
from gateway.one_url.wire.errors import INVALID_PARAMS, RpcError
from installations.permits import Permit
from policy.failures.denial import Code, Denial

MAX_MERGED_BYTES = 8 * 1024 * 1024
# Each takes one of the Session's open requests, and a client asks for its three lists together.
MAX_ASKED_AT_ONCE = 200
# In the result's `_meta`: by qualifier, why entries may be missing.
INCOMPLETE = "hub/incomplete"

_TOO_SLOW = Denial(Code.UNREACHABLE, "The server is slow, so its entries may be missing or old.")
_TOO_LONG = Denial(Code.TOO_LARGE, f"The list is over {MAX_MERGED_BYTES // 2**20} MiB, so the longest parts are cut.")


async def merged_list(kind: ListKind, request: Request) -> bytes:
    if request.text("cursor"):
        raise RpcError(INVALID_PARAMS, f"The one URL answers {kind.method} in one page: ask without a cursor.")
    await note_listed(request, kind.capability)
    merged, memory = _Merged(kind, request), Reservation(request.exchange.allowance.memory)
    turns = asyncio.Semaphore(MAX_ASKED_AT_ONCE)
    try:
        async with asyncio.TaskGroup() as group:
            for qualifier in request.session.qualifiers:
                await turns.acquire()
                group.create_task(merged.add(qualifier)).add_done_callback(lambda _: turns.release())
        entries = await request.exchange.allowance.pacer.run(merged.joined())
    finally:
        for each in merged.held:
            each.release()
    # The answer is a copy of the entries, and both are held until the client has read it.
    memory.resize(2 * len(entries))
    assert request.exchange.task
    request.exchange.task.add_done_callback(lambda _: memory.resize(0))
    failures = {qualifier: f"{why.code}: {why.sentence}" for qualifier, why in sorted(merged.failures.items())}
    return request.result(
        {kind.field: Raw(entries)}, meta={INCOMPLETE: failures} if failures else {}, is_cacheable=True
    )


class _Merged:
    def __init__(self, kind: ListKind, request: Request) -> None:
        self._kind, self._request = kind, request
        self._entries: dict[str, dict[str, bytes]] = {}
        self.failures: dict[str, Denial] = {}
        self.held: set[ServerList] = set()

    async def add(self, qualifier: str) -> None:
        request, kind = self._request, self._kind
        if (permit := await self._permit(qualifier)) is None:
            return
        slow, session = request.state.slow_servers, request.session.subject
        self.held.add(found := ServerList(request, qualifier, kind))
        reading = asyncio.create_task(found.read(request))
        try:
            await asyncio.wait([reading], timeout=slow.deadline_for(session, qualifier, permit))
        except asyncio.CancelledError:
            reading.cancel()
            raise
        if reading.done():
            reading.result()
            slow.note_in_time(session, qualifier, kind)
            self._entries[qualifier] = found.entries
            self.failures |= {qualifier: found.failure} if found.failure else {}
        else:
            self.held.remove(found)
            tell = partial(request.state.listeners.publish, request.audience, list_changed(kind.capability))
            self._entries[qualifier] = slow.take_over(session, kind, permit, found, reading, tell)
            self.failures[qualifier] = _TOO_SLOW

    async def _permit(self, qualifier: str) -> Permit | None:
        """None if the server is not to be asked. The client did not name this server, so no refusal is recorded."""
        try:
            _, route = await self._request.process.cache.route(self._request.exchange.token_digest, qualifier)
            verdict = route.verdict
        except Denial as denial:
            verdict = denial
        if isinstance(verdict, Denial):
            self.failures[qualifier] = verdict
            return None
        # A remote server's handshake is cheap and may be newer than its last check. A hosted one's starts a process.
        has_none = verdict.program is not None and self._kind.capability in verdict.tools.missing_features
        return None if verdict.tools.tools_only or has_none else verdict

    def joined(self) -> Sliced[bytes]:
        sizes = {qualifier: sum(map(len, entries.values())) for qualifier, entries in self._entries.items()}
        room, parts = MAX_MERGED_BYTES, {}
        # The shortest come first and leave their room to the others.
        for done, qualifier in enumerate(sorted(sizes, key=sizes.__getitem__)):
            yield None
            share, texts, size = room // (len(sizes) - done), list(self._entries[qualifier].values()), sizes[qualifier]
            while size > share:
                size -= len(texts.pop())
                self.failures[qualifier] = _TOO_LONG
            parts[qualifier], room = texts, room - size
        return b"[%s]" % b",".join(text for qualifier in sorted(parts) for text in parts[qualifier])
