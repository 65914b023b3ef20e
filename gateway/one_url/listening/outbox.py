"""The events that a client's stream has yet to send. A client that reads slowly holds up no server."""

from __future__ import annotations

import asyncio
from typing import NoReturn

from gateway.one_url.request import Request
from gateway.one_url.wire.versions import SUBSCRIPTION_ID_KEY
from gateway.protocol.json_parts import encode

MAX_UNSENT_BYTES = 1024 * 1024
# A client lists again whenever it is told, which asks every server.
LIST_CHANGES_EVERY_SECONDS = 0.5


class Outbox:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._meta = {"_meta": {SUBSCRIPTION_ID_KEY: request.id}} if request.client.is_modern else {}
        self._unsent: dict[bytes, None] = {}
        self._size, self._has_unsent = 0, asyncio.Event()
        # By method, for those that have lately been sent: whether it is due again.
        self._resting: dict[str, bool] = {}

    def message(self, method: str, params: dict[str, object]) -> bytes:
        params = self._meta | params
        return encode({"jsonrpc": "2.0", "method": method} | ({"params": params} if params else {}))

    def add_list_change(self, method: str) -> None:
        if method in self._resting:
            self._resting[method] = True
        else:
            self._resting[method] = False
            asyncio.get_running_loop().call_later(LIST_CHANGES_EVERY_SECONDS, self._end_rest, method)
            self.add(method, {})

    def add(self, method: str, params: dict[str, object]) -> None:
        if (message := self.message(method, params)) in self._unsent:
            return
        if self._size + len(message) > MAX_UNSENT_BYTES:
            # A client whose stream has closed knows that it may have missed something.
            self._request.exchange.interrupt(None)
            return
        self._unsent[message] = None
        self._size += len(message)
        self._has_unsent.set()

    async def send_for_ever(self) -> NoReturn:
        while True:
            await self._has_unsent.wait()
            self._has_unsent.clear()
            unsent, self._unsent, self._size = self._unsent, {}, 0
            for message in unsent:
                await self._request.reply.send(message)

    def _end_rest(self, method: str) -> None:
        if self._resting.pop(method):
            self.add_list_change(method)
