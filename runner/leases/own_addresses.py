"""Where this runner and the Hub's nodes listen, which no hosted server may reach."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator

from formats.hosted.program import Host
from formats.urls.origins import is_loopback

# A node's address may pass to another service once the node has gone.
KEPT_SECONDS = 24 * 3600


class OwnAddresses:
    def __init__(self, runners: Iterable[Host]) -> None:
        self._runners = tuple(runners)
        # When each was last named. It is replaced whole, since the threads that dial read it.
        self._nodes: dict[Host, float] = {}

    def __iter__(self) -> Iterator[Host]:
        return iter([*self._runners, *self._nodes])

    def add_node(self, named: Iterable[Host], peer: str | None) -> None:
        """A node knows only its own port, and calls itself `localhost`. `peer` is the address that it called from."""
        hosts, now = list(named), time.monotonic()
        if peer:
            hosts += [Host(peer, each.port) for each in hosts if is_loopback(each.name)]
        recent = {host: at for host, at in self._nodes.items() if now - at < KEPT_SECONDS}
        self._nodes = recent | dict.fromkeys(hosts, now)
