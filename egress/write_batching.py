"""Holds a connection's small writes until the event loop's next turn, when all connections make theirs in a row.

Writes that are far apart each have to wake their reader, which costs more than the write itself.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from typing import Any, cast

# Past this, a write goes straight through, so that back-pressure works as it would without us.
MAX_HELD_BYTES = 16 * 1024


def batch_writes(transport: asyncio.Transport) -> asyncio.Transport:
    return (
        transport if isinstance(transport, _BatchedTransport) else cast(asyncio.Transport, _BatchedTransport(transport))
    )


class _BatchedTransport:
    __slots__ = ("_held", "_loop", "_transport", "is_closing")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._held, self._loop = transport, b"", asyncio.get_running_loop()
        # Asked several times in each call, and __getattr__ is slow.
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if len(self._held) + len(data) > MAX_HELD_BYTES:
            self._flush()
            self._transport.write(data)
            return
        if not self._held:
            self._loop.call_soon(self._flush)
        self._held += data

    def writelines(self, pieces: Iterable[bytes]) -> None:
        self.write(b"".join(pieces))

    def write_eof(self) -> None:
        self._flush()
        self._transport.write_eof()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)
