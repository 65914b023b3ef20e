"""Starts programs on a chosen core, and reads what they use from /proc."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
# What is measured has one core to itself. The load and the MCP server share another.
LOAD_CORE, PROXY_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
_START_SECONDS = 240

Command = Sequence[str | Path | int]


@dataclass(frozen=True)
class Server:
    pid: int
    origin: str

    def cpu_seconds(self) -> float:
        """Of all its threads."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> int:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def on_core(core: int, command: Command) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *map(str, command)]


def clean_environment(more: Mapping[str, str]) -> dict[str, str]:
    """No setting or proxy variable of the caller's reaches what is measured."""
    return {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), **more}


@contextmanager
def serving(command: Command, port: int, core: int, environment: Mapping[str, str]) -> Iterator[Server]:
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.TemporaryFile("a+") as log,
        subprocess.Popen(
            on_core(core, command),
            env=clean_environment({"HOME": home, **environment}),
            cwd=home,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as process,
    ):
        try:
            give_up = time.monotonic() + _START_SECONDS
            while not _is_listening(port):
                if process.poll() is not None or time.monotonic() > give_up:
                    log.seek(0)
                    sys.exit(f"{command[0]} did not start:\n{log.read()[-3000:]}")
                time.sleep(0.1)
            yield Server(process.pid, f"http://127.0.0.1:{port}")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
