"""Reads one server's list of prompts, resources or templates, page by page."""

from __future__ import annotations

import asyncio
import time

from msgspec import Raw

from gateway.limits.memory import Reservation
from gateway.limits.pacing import Sliced
from gateway.one_url.lists.entries import MAX_ENTRY_BYTES, Entry, ListKind, entry_of
from gateway.one_url.request import Request
from gateway.one_url.servers.calls import ask
from gateway.one_url.wire.errors import METHOD_NOT_FOUND, RpcError
from gateway.protocol.json_parts import value_of
from gateway.protocol.outer_json import OuterJsonReader, first_byte
from installations.tools.odd_lists.paging import PageWalk
from installations.tools.versions import MAX_TOOLS as MAX_ENTRIES
from policy.failures.denial import Code, Denial

MAX_LIST_BYTES = 4 * 1024 * 1024
MAX_CURSOR_BYTES = 8 * 1024
GIVE_UP_SECONDS = 30

_READER = OuterJsonReader(is_strict=False)


class ServerList:
    """What has come so far. Call `release` when it is needed no more."""

    def __init__(self, request: Request, qualifier: str, kind: ListKind) -> None:
        self.qualifier, self._kind = qualifier, kind
        # As the one URL shows them, by the server's own name or URI.
        self.entries: dict[str, bytes] = {}
        self.size, self.seconds_taken = 0, 0.0
        # Why entries may be missing.
        self.failure: Denial | None = None
        self._memory = Reservation(request.exchange.allowance.memory)

    async def read(self, request: Request) -> None:
        """Raises nothing: whatever goes wrong, the entries that came before it stand."""
        walk, began = PageWalk(self._kind.field, str), time.monotonic()
        try:
            async with asyncio.timeout(GIVE_UP_SECONDS):
                while not walk.is_done and await self._read_page(request, walk):
                    pass
        except TimeoutError:
            self.failure = Denial(Code.UNREACHABLE, f"The server took over {GIVE_UP_SECONDS} s.")
        except RpcError as error:
            # Many servers that have resources don't know the method for templates.
            if error.rpc_code != METHOD_NOT_FOUND and not walk.is_in_doubt:
                self.failure = Denial(Code.SERVER_ERROR, "The server answered with an error.")
        except Denial as denial:
            self.failure = denial.with_traceback(None)
        self.seconds_taken = time.monotonic() - began

    def release(self) -> None:
        self._memory.resize(0)

    async def _read_page(self, request: Request, walk: PageWalk) -> bool:
        """False if the server has no such list."""
        kind, params = self._kind, {} if walk.cursor is None else {"cursor": walk.cursor}
        page = await ask(request, self.qualifier, kind.method, params, needs=kind.capability, is_optional=True)
        if page is None:
            return False
        entries = await request.exchange.allowance.pacer.run(self._take(page.get(kind.field)))
        cursor = page.get("nextCursor")
        is_usable = cursor is not None and len(cursor) <= MAX_CURSOR_BYTES
        walk.add({kind.field: entries, "nextCursor": value_of(cursor) if is_usable else None})
        return True

    def _take(self, listed: Raw | None) -> Sliced[list[int]]:
        """Returns only a hash of each entry's key, since the walk keeps those that are repeated too."""
        # Go writes an empty list as null.
        if listed is None or first_byte(listed) != b"[":
            return []
        entries = []
        for text in (yield from _READER.first_items(listed)):
            yield None
            if len(text) <= MAX_ENTRY_BYTES and (entry := entry_of(self._kind, self.qualifier, bytes(text))):
                entries.append(hash(entry.own_key))
                self._add(entry)
        return entries

    def _add(self, entry: Entry) -> None:
        if entry.own_key in self.entries:
            return
        if len(self.entries) >= MAX_ENTRIES or self.size + len(entry.text) > MAX_LIST_BYTES:
            limits = f"{MAX_ENTRIES:,} entries and {MAX_LIST_BYTES // 2**20} MiB"
            raise Denial(Code.TOO_LARGE, f"The one URL lists the first {limits} of a server. Its own URL has the rest.")
        self._memory.resize(self.size + len(entry.text) + len(entry.own_key))
        self.entries[entry.own_key] = entry.text
        self.size += len(entry.text)
