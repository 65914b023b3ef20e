"""Starts a process, and makes the handshake that shows that it works and which era of MCP it speaks."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import asynccontextmanager

from formats.hosted.runner_api import Event, Fault
from runner.bridge import messages
from runner.bridge.calls import Audience, Kind
from runner.bridge.connection import Connection
from runner.bridge.messages import DISCOVER, META_PREFIX, MODERN_VERSION, Message, encode, value_at
from runner.faults import FaultError, no_lease
from runner.leases.launched import Launched
from runner.processes.back_off import STEADY_SECONDS
from runner.processes.process import Process

_CLIENT = {"name": "mcp-team-hub", "version": "1"}
PLAIN_HANDSHAKE = encode({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": _CLIENT})
_ENVELOPE = {"protocolVersion": MODERN_VERSION, "clientCapabilities": {}, "clientInfo": _CLIENT}
_MODERN_PARAMS = encode({"_meta": {META_PREFIX + name: value for name, value in _ENVELOPE.items()}})
# A server that is silent on server/discover is pinged. If it answers only the ping, it has ignored the other.
_PING_AFTER_SECONDS, _AFTER_THE_PING_SECONDS = 1, 1
# For a process that has already shown that it is up.
_ANSWER_SECONDS = 10
_ERA_KEPT_SECONDS = 3600
# Clients give server/discover 10 s. Before that is over, they are told to try initialize.
DISCOVER_SECONDS = 8


class NotModern(Exception):
    """The server speaks only the era of `initialize`."""


class HandshakeRefused(FaultError):
    def __init__(self, answer: Message) -> None:
        super().__init__(Fault.CANNOT_START, "The server did not start. It refused the MCP handshake (initialize).")
        self.answer = answer


class Opener:
    def __init__(self) -> None:
        # When a server was last found not to be modern, by identity.
        self._legacy_since: dict[str, float] = {}
        # When a server last refused initialize, as one that is only modern does.
        self._refusing_since: dict[str, float] = {}
        # A legacy server's process that has seen only server/discover, and can serve the initialize that follows.
        self._spares: dict[Launched, Connection] = {}
        # Processes that have yet to answer server/discover.
        self._silent: dict[Launched, Process] = {}

    def is_legacy(self, launched: Launched) -> bool:
        return launched.identity in self._legacy_since

    def seconds_for_probe(self, launched: Launched) -> float | None:
        """Telling a client to try initialize is no help if the server refuses that."""
        return None if launched.identity in self._refusing_since else DISCOVER_SECONDS

    def forget_old(self, now: float) -> None:
        self._legacy_since, self._refusing_since = _recent(self._legacy_since, now), _recent(self._refusing_since, now)
        self._spares = {launched: spare for launched, spare in self._spares.items() if spare.process.is_usable}

    async def open_legacy(
        self, launched: Launched, audience: Audience, handshake: bytes, replay: Sequence[tuple[str, bytes]]
    ) -> Connection:
        back_off, subjects = launched.resources.back_off, (_session_of(launched), (launched.identity, hash(handshake)))
        back_off.check(*subjects)
        if (spare := self._spares.pop(launched, None)) and spare.process.is_usable:
            spare.audience, spare.is_opening = audience, True
            answer = await _within(_ANSWER_SECONDS, spare.ask("initialize", handshake))
            if answer and not answer.is_error:
                return await _resumed(launched, spare, answer, replay)
            spare.process.stop()
        async with _starting(launched, audience) as connection:
            answer = await _within(launched.resources.settings.start_seconds, connection.ask("initialize", handshake))
        if answer and not answer.is_error:
            back_off.forget(subjects[1])
            self._refusing_since.pop(launched.identity, None)
            # One that started much earlier, and has still said nothing, is not slow: it ignores what it doesn't know.
            silent = self._silent.get(launched)
            if silent and connection.process.started_at - silent.started_at > DISCOVER_SECONDS / 2:
                silent.stop("It did not answer server/discover.")
            return await _resumed(launched, connection, answer, replay)
        # Whatever ended a server/discover may have had nothing to do with the era.
        self._legacy_since.pop(launched.identity, None)
        if answer:
            self._refusing_since[launched.identity] = time.monotonic()
            connection.process.stop(gently=True)
            back_off.add_failure("It refused the MCP handshake (initialize).", subjects[1])
            raise HandshakeRefused(answer)
        raise _failed_start(launched, connection.process, *subjects)

    async def open_modern(self, launched: Launched, audience: Audience, *, is_probe: bool) -> Connection:
        """`is_probe` says that the client is only asking for the era, and will send initialize next if this fails."""
        if launched in self._spares:
            raise NotModern
        back_off, subject = launched.resources.back_off, (launched.identity, MODERN_VERSION)
        back_off.check(_session_of(launched), subject)
        async with _starting(launched, audience) as connection:
            self._silent[launched] = connection.process
            try:
                discovered, is_up = await _discover(connection, launched.resources.settings.start_seconds)
            finally:
                del self._silent[launched]
        if discovered and _is_modern(discovered):
            back_off.forget(subject)
            self._legacy_since.pop(launched.identity, None)
            return await _resumed(launched, connection, discovered, ())
        if not launched.is_closed:
            self._legacy_since[launched.identity] = time.monotonic()
        if not is_up:
            # Some legacy servers die of a method that they don't know, which is no reason to refuse their initialize.
            raise _failed_start(launched, connection.process, subject, is_told=not is_probe)
        connection.audience, connection.is_opening = Audience(Kind.PLAIN), False
        self._spares[launched] = connection
        raise NotModern


def _recent(times: dict[str, float], now: float) -> dict[str, float]:
    return {name: at for name, at in times.items() if now - at < _ERA_KEPT_SECONDS}


@asynccontextmanager
async def _starting(launched: Launched, audience: Audience) -> AsyncIterator[Connection]:
    """Holds a turn to start until the first answer, because loading the server's code is the costly part."""
    if launched.is_closed:
        raise no_lease()
    connection, capacity = Connection(launched, audience), launched.resources.capacity
    capacity.admit(connection.process)
    try:
        async with capacity.turn_to_start():
            await connection.process.start()
            yield connection
    except BaseException:
        connection.process.stop()
        raise


async def _within(seconds: float, answer: asyncio.Future[Message | None]) -> Message | None:
    await asyncio.wait([answer], timeout=seconds)
    return answer.result() if answer.done() else None


async def _discover(connection: Connection, seconds: float) -> tuple[Message | None, bool]:
    """The answer to server/discover, and whether the server has answered anything."""
    discovered, pong = connection.ask(DISCOVER, _MODERN_PARAMS), None
    await asyncio.wait([discovered], timeout=_PING_AFTER_SECONDS)
    if not discovered.done():
        # With the modern envelope, or a server of both eras would settle on the legacy one.
        pinged = connection.ask("ping", _MODERN_PARAMS)
        await asyncio.wait([discovered, pinged], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        pong = pinged.result() if pinged.done() else None
    answer = await _within(_AFTER_THE_PING_SECONDS if pong else 0, discovered)
    return answer, bool(answer or pong)


def _is_modern(discovered: Message) -> bool:
    if discovered.is_error:
        versions = value_at(discovered.error, "data", "supported")
    else:
        versions = value_at(discovered.result, "supportedVersions")
    return isinstance(versions, list) and any(isinstance(each, str) and each >= MODERN_VERSION for each in versions)


async def _resumed(
    launched: Launched, connection: Connection, greeting: Message, replay: Sequence[tuple[str, bytes]]
) -> Connection:
    """Tells a new process what its clients had told the last one."""
    process, connection.greeting = connection.process, greeting
    process.ended.add_done_callback(lambda _: _count_end(launched, process))
    if connection.audience.kind is not Kind.MODERN:
        process.write(messages.request(b"", "notifications/initialized"))
    for listen in connection.audience.listens:
        connection.send(listen)
    if replay:
        await asyncio.wait([connection.ask(*each) for each in replay], timeout=_ANSWER_SECONDS)
    connection.is_opening, process.used_at = False, time.monotonic()
    return connection


def _failed_start(launched: Launched, process: Process, *subjects: Hashable, is_told: bool = True) -> FaultError:
    if launched.is_closed:
        return no_lease()
    seconds = launched.resources.settings.start_seconds
    process.stop(f"It did not answer the MCP handshake within {seconds} s (HUB_RUNNER_START_SECONDS).")
    launched.resources.back_off.add_failure(process.how, *subjects)
    if is_told:
        launched.tell(Event("exited", process.how))
    return FaultError(Fault.CANNOT_START, f"The server did not start. {process.how}")


def _count_end(launched: Launched, process: Process) -> None:
    back_off = launched.resources.back_off
    if time.monotonic() - process.started_at >= STEADY_SECONDS:
        back_off.forget(_session_of(launched))
    if process.has_crashed:
        back_off.add_failure(process.how, _session_of(launched))
        launched.tell(Event("exited", process.how))


def _session_of(launched: Launched) -> Hashable:
    return launched.identity, "session", launched.launch.session
