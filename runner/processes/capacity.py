"""How many processes may run, and start, at once. An idle process gives way before a new one is refused."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from formats.hosted.runner_api import Fault
from runner.faults import FaultError
from runner.processes.process import Process
from runner.settings import Settings

MAX_FOR_A_KEY = 8
STARTS_FOR_A_CORE = 2
# A start that takes longer is probably waiting for something, and leaves its turn to the next.
TURN_SECONDS = 5


class Capacity:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.processes: set[Process] = set()
        self._turns = asyncio.Semaphore(STARTS_FOR_A_CORE * (os.cpu_count() or 1))

    def admit(self, process: Process) -> None:
        """Counts the process from now on, or refuses it."""
        most, for_session = self._settings.max_running, self._settings.max_per_session
        self._make_room(
            [each for each in self.processes if each.owner is process.owner],
            MAX_FOR_A_KEY,
            f"A Session may use this server in {MAX_FOR_A_KEY} MCP sessions at once",
        )
        if session := process.owner.launch.session:
            self._make_room(
                [each for each in self.processes if each.owner.launch.session == session],
                for_session,
                f"A Session's limit on running hosted servers is {for_session} (HUB_RUNNER_MAX_PER_SESSION)",
            )
        self._make_room(
            list(self.processes), most, f"The runner's limit on running servers is {most} (HUB_RUNNER_MAX_RUNNING)"
        )
        self.processes.add(process)
        process.ended.add_done_callback(lambda _: self.processes.discard(process))

    def of(self, owner: object) -> list[Process]:
        return [each for each in self.processes if each.owner is owner]

    def stop_idle(self, now: float) -> None:
        for process in list(self.processes):
            if now - process.used_at >= self._settings.idle_seconds and not process.is_busy():
                process.stop(gently=True)

    @asynccontextmanager
    async def turn_to_start(self) -> AsyncIterator[None]:
        await self._turns.acquire()
        is_held = True

        def release() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                self._turns.release()

        timer = asyncio.get_running_loop().call_later(TURN_SECONDS, release)
        try:
            yield
        finally:
            timer.cancel()
            release()

    def _make_room(self, counted: list[Process], most: int, limit: str) -> None:
        counted = [each for each in counted if not each.is_killed]
        if len(counted) < most:
            return
        if not (idle := [each for each in counted if not (each.is_usable and each.is_busy())]):
            raise FaultError(Fault.TOO_MANY, f"{limit}, and that many are busy. Try again when a call has ended.")
        min(idle, key=lambda each: (each.is_usable, each.used_at)).stop()
