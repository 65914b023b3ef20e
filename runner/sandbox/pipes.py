"""A sandbox's stdin, stdout and stderr, as asyncio streams."""

from __future__ import annotations

import asyncio
import os
from contextlib import ExitStack, suppress
from functools import partial

from runner.sandbox.users import NOBODY


class Pipes:
    def __init__(self, ours: ExitStack, theirs: ExitStack, *, as_nobody: bool) -> None:
        """`theirs` closes the sandbox's ends, and `ours` the runner's."""
        self.inside: list[int] = []
        self._unconnected: list[_End] = []
        self._transports: list[asyncio.BaseTransport] = []
        ours.callback(self.close)
        for is_input in (True, False, False):
            reading, writing = os.pipe()
            far, near = (reading, writing) if is_input else (writing, reading)
            theirs.callback(os.close, far)
            self.inside.append(far)
            self._unconnected.append(_End(near))
            if as_nobody:
                # Opening /dev/stderr checks the pipe's owner.
                os.fchown(far, NOBODY, NOBODY)

    async def connect(self, line_bytes: int) -> tuple[asyncio.StreamWriter, asyncio.StreamReader, asyncio.StreamReader]:
        loop = asyncio.get_running_loop()
        transport, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), self._unconnected[0]
        )
        self._hand_over(transport)
        stdout, stderr = asyncio.StreamReader(line_bytes), asyncio.StreamReader(line_bytes)
        for reader in (stdout, stderr):
            reading, _ = await loop.connect_read_pipe(
                partial(asyncio.StreamReaderProtocol, reader), self._unconnected[0]
            )
            self._hand_over(reading)
        return asyncio.StreamWriter(transport, protocol, None, loop), stdout, stderr

    def close(self) -> None:
        for transport in self._transports:
            transport.close()
        for end in self._unconnected:
            end.close()

    def _hand_over(self, transport: asyncio.BaseTransport) -> None:
        self._transports.append(transport)
        del self._unconnected[0]


class _End:
    """uvloop closes a pipe's descriptor and then its file, by when another thread may have opened that number."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._identity = descriptor, os.fstat(descriptor)

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        with suppress(OSError):
            if os.path.samestat(os.fstat(self._descriptor), self._identity):
                os.close(self._descriptor)
