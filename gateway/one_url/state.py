"""What all the requests to the one URL share in one process."""

from __future__ import annotations

import json
from typing import Protocol

from gateway.one_url.listening.listeners import Listeners
from gateway.one_url.lists.slow_servers import SlowServers
from gateway.one_url.servers.links.store import Links
from gateway.one_url.tools.store import ToolLists
from gateway.process_state import ProcessState
from gateway.protocol.messages import Id

CANCELLED, ENDED = "cancelled", "ended"


class Cancellable(Protocol):
    def cancel(self) -> None: ...


class OneUrlState:
    def __init__(self, process: ProcessState) -> None:
        self.reading, self.writing = process.reading, process.writing
        self.tool_lists = ToolLists(process.cache, process.checks)
        self.notes, self.links = process.notes, Links(process, self.reading, self.writing)
        self.listeners, self.slow_servers = Listeners(process.cache, self.notes, ENDED), SlowServers()
        # Legacy clients' requests under way: by the client's id, or else its Session, and then by their own id.
        self.cancellable: dict[tuple[str, Id | None], list[Cancellable]] = {}
        self.notes.listeners[CANCELLED].append(self.cancel)
        self.notes.listeners[ENDED].append(self._end)

    def cancel(self, whose: str, request_id: str) -> None:
        """The id is JSON text."""
        # Clients with no id of their own may use the same request id at once, and then nobody knows which is meant.
        if len(found := self.cancellable.get((whose, json.loads(request_id)), [])) == 1:
            found[0].cancel()

    def _end(self, client: str, _: str) -> None:
        for request in [each for (whose, _), found in self.cancellable.items() if whose == client for each in found]:
            request.cancel()
        self.links.forget_those_of(client)
