"""Serves the sockets that a sandbox handed out, which are its only way to anything outside."""

from __future__ import annotations

import asyncio
import ipaddress
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from egress.check import AddressForbidden
from formats.hosted.program import Host
from runner.sandbox import dns
from runner.sandbox.addresses import Addresses
from runner.sandbox.dialling import reset, splice
from runner.sandbox.spec import Dial, Limits, Spec, Streams

MAX_REFUSED_NAMES = 50
# After each packet and each new connection, so that a flood of either costs the runner little.
_PAUSE_SECONDS = 0.002
_FIRST_BYTE_SECONDS = 1


class Network:
    def __init__(self, spec: Spec, limits: Limits, addresses: Addresses) -> None:
        self._spec, self._addresses = spec, addresses
        self._free_connections = asyncio.Semaphore(limits.connections)
        self._refused: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._sockets: list[socket.socket] = []

    def serve(self, descriptors: list[int]) -> None:
        self._sockets = [socket.socket(fileno=each) for each in descriptors]
        for each in self._sockets:
            each.setblocking(False)
        resolver, packets, *listeners = self._sockets
        self._spawn(self._read_each(resolver, self._answer_query))
        self._spawn(self._read_each(packets, self._note_refusal))
        for listener in listeners:
            self._spawn(self._accept(listener))

    def cut(self) -> None:
        """Nothing more passes, even if the processes inside take a moment to die."""
        for task in self._tasks:
            task.cancel()

    async def close(self) -> None:
        self.cut()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        # A server often exits at once when it is refused, and that refusal is the one to report.
        with suppress(OSError):
            for _ in range(MAX_REFUSED_NAMES if self._sockets else 0):
                self._note_refusal(self._sockets[1])
        for each in self._sockets:
            each.close()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def _report(self, tried: str) -> None:
        if tried not in self._refused and len(self._refused) < MAX_REFUSED_NAMES:
            self._refused.add(tried)
            self._spec.on_refused(tried)

    async def _read_each(self, source: socket.socket, read: Callable[[socket.socket], None]) -> None:
        while True:
            await readable(source)
            with suppress(OSError, ValueError):
                read(source)
            await asyncio.sleep(_PAUSE_SECONDS)

    def _answer_query(self, resolver: socket.socket) -> None:
        query, sender = resolver.recvfrom(512)
        name, reply = dns.answer(query, self._addresses.of_name)
        if name not in self._addresses.of_name and not name.endswith(".arpa"):
            self._report(name)
        resolver.sendto(reply, sender)

    def _note_refusal(self, packets: socket.socket) -> None:
        packet = packets.recv(128)
        tcp = packet[(packet[0] & 0xF) * 4 :]
        self._report(str(Host(self._addresses.name_of(socket.inet_ntoa(packet[12:16])), int.from_bytes(tcp[:2]))))

    async def _accept(self, listener: socket.socket) -> None:
        address, port = listener.getsockname()[:2]
        place = (str(ipaddress.ip_address(address)), port)
        while True:
            await readable(listener)
            await self._free_connections.acquire()
            try:
                connection, _ = listener.accept()
            except OSError:
                self._free_connections.release()
                # The runner may be out of descriptors.
                await asyncio.sleep(0.1)
                continue
            self._spawn(self._carry(connection, place))
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _carry(self, connection: socket.socket, place: tuple[str, int]) -> None:
        host, inside = self._addresses.listeners.get(place), None
        try:
            inside = await asyncio.open_connection(sock=connection)
            if host is None:
                await self._spec.services[place[1]](*inside)
                inside[1].close()
                await inside[1].wait_closed()
            elif self._spec.dial:
                await self._pass_on(inside, host, self._spec.dial)
        except OSError:
            pass
        finally:
            if inside:
                reset(inside[1])
            self._free_connections.release()

    async def _pass_on(self, inside: Streams, host: Host, dial: Dial) -> None:
        try:
            outside = await dial(host)
        except (AddressForbidden, OSError) as failure:
            if isinstance(failure, AddressForbidden):
                self._report(str(host))
            # Node's first `fetch` can hang for good if its connection is reset before it has written.
            async with asyncio.timeout(_FIRST_BYTE_SECONDS):
                await inside[0].read(1)
        else:
            await splice(inside, outside)


async def readable(source: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(source.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(source.fileno())
