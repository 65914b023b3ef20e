"""The keys that have a lease."""

from __future__ import annotations

from aiohttp import web

from formats.hosted.runner_api import Event, Fault, Launch
from runner.faults import no_lease
from runner.leases.launched import Launched, identity_of
from runner.leases.lease import Lease
from runner.resources import Resources

# How long a lease outlasts its last process: the time after which a process is idle, within these bounds.
MIN_LINGER_SECONDS, MAX_LINGER_SECONDS = 5, 60


class Leases:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._by_key: dict[str, Launched] = {}

    def launched(self, key: str) -> Launched:
        if (launched := self._by_key.get(key)) is None or not launched.is_ready:
            raise no_lease()
        return launched

    async def serve(self, request: web.BaseRequest, key: str, launch: Launch) -> web.StreamResponse:
        lease, launched = Lease(), self._by_key.get(key)
        if launched is None or launched.is_closed:
            launched = self._by_key[key] = Launched(launch, self._resources)
        elif (launched.identity, launched.launch.session) != (identity_of(launch), launch.session):
            lease.tell(Event("failed", "This key is in use for another program or other values.", Fault.CANNOT_START))
            lease.end()
            return await lease.serve(request)
        launched.add(lease)
        try:
            return await lease.serve(request)
        finally:
            launched.leases.remove(lease)
            if not launched.leases:
                launched.close()
                if self._by_key.get(key) is launched:
                    del self._by_key[key]

    def end_unused(self, now: float) -> None:
        linger = min(max(self._resources.settings.idle_seconds, MIN_LINGER_SECONDS), MAX_LINGER_SECONDS)
        in_use = {process.owner for process in self._resources.capacity.processes}
        for launched in self._by_key.values():
            if launched in in_use:
                launched.used_at = now
            elif launched.is_ready and now - launched.used_at >= linger:
                launched.close()

    def close(self) -> None:
        for launched in self._by_key.values():
            launched.close("It was stopped, because the runner is shutting down.")
