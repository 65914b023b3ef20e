"""What a caller asks of the sandbox, and what it learns when the program ends."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from formats.hosted.program import Host

HOME = "/home/sandbox"
MB = 1024 * 1024

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Dial = Callable[[Host], Awaitable[Streams]]
Service = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class SandboxError(Exception):
    """The program has not run. The message is a sentence, and holds none of its arguments or variables."""


@dataclass(frozen=True)
class Limits:
    # Resident memory of all its processes together, less what is read from files.
    memory_mb: int = 1024
    # /tmp, HOME and /dev/shm together. They are memory too, on top of `memory_mb`.
    scratch_mb: int = 256
    # Processes and threads together.
    tasks: int = 256
    # For each process.
    open_files: int = 1024
    file_mb: int = 1024
    # Of all its processes together. The kernel's buffers for them count as nobody's resident memory.
    sockets: int = 1024
    # Open at once, to all hosts together. Further ones wait.
    connections: int = 128


@dataclass(frozen=True, repr=False)
class Spec:
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    # Folders or files of the runner, by the path that they have inside.
    read_only: Mapping[str, Path] = field(default_factory=dict)
    writable: Mapping[str, Path] = field(default_factory=dict)
    cwd: str = HOME
    # None for those of the runner's settings.
    limits: Limits | None = None
    hosts: Sequence[Host] = ()
    dial: Dial | None = None
    # The runner answers these ports of 127.0.0.1 inside itself.
    services: Mapping[int, Service] = field(default_factory=dict)
    # Hears once of each name, or host and port, that the program tried in vain.
    on_refused: Callable[[str], None] = lambda _: None
    # The longest line that `readline` takes from stdout or stderr.
    line_bytes: int = 64 * 1024


@dataclass(frozen=True)
class Exit:
    # 128 and the signal's number, if a signal ended it.
    code: int
    # A sentence, if it was killed for passing a limit.
    reason: str = ""
