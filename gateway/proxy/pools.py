"""Connections to servers, pooled for each Endpoint as it is now: a changed pin starts a new pool."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import aiohttp

from core.changes import outdates
from egress.check import Egress
from egress.convoy import Convoy
from egress.gateway_client import proxy_client
from policy.endpoints import origin_subject


class Pools:
    def __init__(self) -> None:
        self._clients: dict[Egress, aiohttp.ClientSession] = {}
        self.convoy = Convoy()

    def client(self, egress: Egress) -> aiohttp.ClientSession:
        client = self._clients.get(egress)
        if client is None:
            client = self._clients[egress] = proxy_client(egress, self.convoy)
        return client

    def retire(self, expired: set[str], *, but: Collection[Egress] = ()) -> list[aiohttp.ClientSession]:
        """Takes the outdated pools out of use at once, and returns them to be closed."""
        outdated = [egress for egress in self._clients if outdates(expired, [origin_subject(egress.origin)])]
        return [self._clients.pop(egress) for egress in outdated if egress not in but]


class Body(aiohttp.BytesPayload):
    """Knows whether any of it was handed to a connection, which is what tells "not sent" from "may have run"."""

    was_sent = False

    async def write_with_length(self, *args: Any, **kwargs: Any) -> None:
        self.was_sent = True
        await super().write_with_length(*args, **kwargs)
