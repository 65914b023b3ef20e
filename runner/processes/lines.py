"""Reads a server's output as whole lines, with bounds on their length and on the work that a flood of them causes."""

from __future__ import annotations

import asyncio

_CHUNK_BYTES = 64 * 1024
# A server that writes a great many lines is slowed down, so that the runner has time for the others.
_LINES_WITHOUT_A_PAUSE, _PAUSE_FOR_A_LINE_SECONDS = 100, 20e-6
# Likewise for a great many bytes, even with no line's end among them.
_BYTES_WITHOUT_A_PAUSE, _PAUSE_FOR_BYTES_SECONDS = 1024 * 1024, 0.005


class Lines:
    def __init__(self, stream: asyncio.StreamReader, max_bytes: int) -> None:
        self._stream, self._max_bytes = stream, max_bytes
        self._pieces: list[bytes] = []
        self._size = self._last_count = self._bytes_since_pause = 0

    async def read(self) -> list[bytes | None] | None:
        """The lines that the next chunk ends, or None at the end. An overlong line is None, once that is known."""
        if self._last_count > _LINES_WITHOUT_A_PAUSE:
            await asyncio.sleep(self._last_count * _PAUSE_FOR_A_LINE_SECONDS)
        if self._bytes_since_pause > _BYTES_WITHOUT_A_PAUSE:
            self._bytes_since_pause = 0
            await asyncio.sleep(_PAUSE_FOR_BYTES_SECONDS)
        if not (chunk := await self._stream.read(_CHUNK_BYTES)):
            return None
        self._bytes_since_pause += len(chunk)
        *ended, rest = chunk.split(b"\n")
        lines: list[bytes | None] = []
        for piece in ended:
            if self._hold(piece, lines):
                lines.append(b"".join(self._pieces))
            self._pieces, self._size = [], 0
        if rest:
            self._hold(rest, lines)
        self._last_count = len(lines)
        return lines

    @property
    def unfinished(self) -> bytes:
        return b"".join(self._pieces)

    def _hold(self, piece: bytes, lines: list[bytes | None]) -> bool:
        was_overlong = self._size > self._max_bytes
        self._size += len(piece)
        if self._size <= self._max_bytes:
            self._pieces.append(piece)
            return True
        if not was_overlong:
            self._pieces = []
            lines.append(None)
        return False
