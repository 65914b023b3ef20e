"""How the runner says that it could not get a server's answer."""

from __future__ import annotations

from aiohttp import web

from formats.hosted.runner_api import FAULT_HEADER, Fault


class FaultError(Exception):
    """Agents read the sentence, so it names no path or address of the runner and quotes nothing of the server's."""

    def __init__(self, fault: Fault, sentence: str) -> None:
        super().__init__(sentence)
        self.fault, self.sentence = fault, sentence

    def as_response(self) -> web.Response:
        status = 502 if self.fault == Fault.DIED else 503
        return web.Response(status=status, text=self.sentence, headers={FAULT_HEADER: self.fault.value})


def no_lease() -> FaultError:
    return FaultError(Fault.NO_LEASE, "The runner holds no lease for this server.")
