"""One process of a server: its start, its three pipes and its end."""

from __future__ import annotations

import asyncio
import logging
import signal
import time
from contextlib import AbstractAsyncContextManager, suppress
from typing import Protocol

from formats.hosted.runner_api import Fault, Launch
from formats.refusal import Refusal
from runner import sandbox
from runner.faults import FaultError
from runner.processes import server_log
from runner.processes.lines import Lines

logger = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
# Clients wait while this much of the server's input is unread. The runner's own short answers don't, up to the maximum.
CONGESTED_BYTES, MAX_UNSENT_BYTES = 1024 * 1024, 20 * 1024 * 1024
CONGESTED_SECONDS = 60
# For a process to exit once one of its pipes has closed, and for its last output to be read.
GRACE_SECONDS = 1
_PAUSE_FOR_A_NOISY_SERVER_SECONDS = 0.05
# After output that took this long to handle, the runner spends twice as long on other servers.
_COSTLY_SECONDS = 0.01
_SIGNALS = {128 + each.value: each.name for each in signal.Signals}


class Owner(Protocol):
    launch: Launch
    log: server_log.ServerLog

    def sandboxed(self) -> AbstractAsyncContextManager[sandbox.Process]: ...


class Listener(Protocol):
    def on_line(self, line: bytes) -> bool: ...
    def on_end(self, how: str) -> None: ...
    def is_busy(self) -> bool: ...
    def is_behind(self) -> bool: ...
    async def catch_up(self) -> None: ...


class Process:
    def __init__(self, owner: Owner, listener: Listener) -> None:
        self.owner, self._listener, self.is_busy = owner, listener, listener.is_busy
        self.started_at = self.used_at = time.monotonic()
        # It takes messages until it begins to end, and counts against the limits until it is killed.
        self.is_usable, self.is_killed, self.has_crashed = True, False, False
        # A sentence on how it ended, from when nothing more of it is passed on.
        self.how = ""
        self._inside: sandbox.Process | None = None
        self._has_started = asyncio.Event()
        self._life: asyncio.Task[None] | None = None
        # Done when nothing of it is left.
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def start(self) -> None:
        """Returns when it runs, or has ended."""
        if not self.how:
            self._life = asyncio.create_task(self._live())
            self._life.add_done_callback(self._after_life)
            await self._has_started.wait()

    def write(self, message: bytes) -> None:
        if self.how or not self._inside:
            return
        pipe = self._inside.stdin.transport
        if pipe.is_closing():
            # Usually it is exiting, and its status will say more.
            self.is_usable = False
            asyncio.get_running_loop().call_later(2 * GRACE_SECONDS, self._fail, "It closed its standard input.")
        elif pipe.get_write_buffer_size() > MAX_UNSENT_BYTES:
            self._fail("It stopped reading its standard input.")
        else:
            pipe.write(message + b"\n")

    @property
    def is_congested(self) -> bool:
        pipe = self._inside.stdin.transport if self._inside and self.is_usable else None
        return pipe is not None and not pipe.is_closing() and pipe.get_write_buffer_size() > CONGESTED_BYTES

    async def wait_for_room(self) -> None:
        try:
            async with asyncio.timeout(CONGESTED_SECONDS):
                while self._inside and self.is_congested:
                    await self._inside.stdin.drain()
        except TimeoutError:
            sentence = f"The server has not caught up with its earlier requests in {CONGESTED_SECONDS} s."
            raise FaultError(Fault.TOO_MANY, sentence) from None
        except OSError:
            self.is_usable = False

    def stop(self, how: str = "It was stopped.", *, gently: bool = False) -> None:
        """Gently means as MCP prescribes: its input is closed, and it has a moment to exit."""
        if gently and self.how:
            return
        self._end(how)
        if gently and self._inside:
            self._inside.stdin.close()
            asyncio.get_running_loop().call_later(GRACE_SECONDS, self._kill)
        else:
            self._kill()

    def _fail(self, how: str) -> None:
        self.has_crashed |= not self.how
        self.stop(how)

    def _kill(self) -> None:
        if self.is_killed:
            return
        self.is_killed = True
        if self._inside:
            self._inside.kill()
        elif self._life:
            self._life.cancel()
        else:
            self.ended.set_result(None)

    def _end(self, how: str) -> None:
        if not self.how:
            self.how, self.is_usable = how, False
            self._listener.on_end(how)

    async def _live(self) -> None:
        try:
            async with self.owner.sandboxed() as self._inside:
                self._has_started.set()
                how = await self._follow(self._inside)
        except (Refusal, sandbox.SandboxError) as error:
            how = str(error)
        self._fail(how)

    def _after_life(self, life: asyncio.Task[None]) -> None:
        if not life.cancelled() and (error := life.exception()):
            logger.error("Following a server's process failed.", exc_info=error)
        self._fail("The runner failed while it ran the server. Its log says why.")
        self._has_started.set()
        self.ended.set_result(None)

    async def _follow(self, inside: sandbox.Process) -> str:
        """Returns how it ended."""
        stdout, stderr = Lines(inside.stdout, MAX_MESSAGE_BYTES), Lines(inside.stderr, server_log.MAX_LINE_BYTES)
        readers = [asyncio.create_task(self._read_messages(stdout)), asyncio.create_task(self._read_log(stderr))]
        exited = asyncio.create_task(inside.wait())
        try:
            await asyncio.wait([readers[0], exited], return_when=asyncio.FIRST_COMPLETED)
            self.is_usable = False
            await asyncio.wait([exited, *readers], timeout=2 * GRACE_SECONDS)
            for reader in readers:
                if reader.done():
                    reader.result()
        finally:
            for task in (exited, *readers):
                task.cancel()
        if not exited.done():
            return "It closed its standard output."
        code, reason = exited.result().code, exited.result().reason
        # A process that was killed may have written half of a secret.
        if code not in _SIGNALS and not (self.how or reason):
            self.owner.log.add([stderr.unfinished, b"" if stdout.unfinished.startswith(b"{") else stdout.unfinished])
        self.owner.log.send_last_lines()
        return reason or f"It exited with status {code}{f' ({_SIGNALS[code]})' if code in _SIGNALS else ''}."

    async def _read_messages(self, stdout: Lines) -> None:
        listener = self._listener
        with suppress(OSError):
            while (lines := await stdout.read()) is not None:
                others, began_at = [], time.monotonic()
                for line in lines:
                    if line is None:
                        self._fail(f"It wrote a message of over {MAX_MESSAGE_BYTES // 1024**2} MiB, and was stopped.")
                    elif not self.how and not listener.on_line(line):
                        others.append(line)
                if (spent := time.monotonic() - began_at) > _COSTLY_SECONDS and self.is_usable:
                    await asyncio.sleep(min(2 * spent, GRACE_SECONDS))
                if others:
                    await self._log(others)
                if listener.is_behind():
                    await listener.catch_up()

    async def _read_log(self, stderr: Lines) -> None:
        with suppress(OSError):
            while (lines := await stderr.read()) is not None:
                await self._log(lines)

    async def _log(self, lines: list[bytes] | list[bytes | None]) -> None:
        if not self.owner.log.add(lines):
            await asyncio.sleep(_PAUSE_FOR_A_NOISY_SERVER_SECONDS)
