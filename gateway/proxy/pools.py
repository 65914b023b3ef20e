"""A pool of connections for each Endpoint. A change to an Endpoint, such as a new TLS pin, starts a new pool."""

from __future__ import annotations

from collections.abc import Collection

from core.changes import outdates
from egress.check import Egress
from egress.gateway_client import GatewayClient
from policy.endpoints.lookups import origin_subject


class Pools:
    def __init__(self) -> None:
        self._clients: dict[Egress, GatewayClient] = {}

    def client(self, egress: Egress) -> GatewayClient:
        client = self._clients.get(egress)
        if client is None:
            client = self._clients[egress] = GatewayClient(egress)
        return client

    def retire(self, expired: set[str], *, but: Collection[Egress] = ()) -> list[GatewayClient]:
        """Takes the outdated pools out of use at once, and returns them to be closed."""
        outdated = [egress for egress in self._clients if outdates(expired, [origin_subject(egress.origin)])]
        return [self._clients.pop(egress) for egress in outdated if egress not in but]
