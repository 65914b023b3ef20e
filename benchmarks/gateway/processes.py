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
# The proxy under test has one core to itself. The load and the MCP server share another.
LOAD_CORE, PROXY_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
_START_SECONDS = 240
_PARENT, _CHILDREN_USER, _CHILDREN_SYSTEM, _RESIDENT_PAGES = 1, 13, 14, 21

Command = Sequence[str | Path | int]


@dataclass(frozen=True)
class Server:
    """A running process that serves HTTP."""

    pid: int
    origin: str

    def cpu_seconds(self) -> float:
        """The CPU time of every thread and child process, including those that have ended."""
        total = 0.0
        for pid, stat in self._process_tree().items():
            # A child may end meanwhile.
            with suppress(OSError):
                total += own_cpu_seconds(pid)
                # Linux gives the time of ended children in ticks only.
                total += (int(stat[_CHILDREN_USER]) + int(stat[_CHILDREN_SYSTEM])) / os.sysconf("SC_CLK_TCK")
        return total

    def main_thread_cpu_seconds(self) -> float:
        return int(Path(f"/proc/{self.pid}/task/{self.pid}/schedstat").read_text().split()[0]) / 1e9

    def resident_bytes(self) -> int:
        """The resident memory of the process and its children."""
        return sum(int(stat[_RESIDENT_PAGES]) for stat in self._process_tree().values()) * os.sysconf("SC_PAGE_SIZE")

    def descendants(self) -> list[int]:
        return [pid for pid in self._process_tree() if pid != self.pid]

    def wait_until_idle(self, at_most_seconds: float = 10) -> None:
        """Lets the process finish what it has begun, so that the work is charged to the right measurement."""
        give_up = time.monotonic() + at_most_seconds
        while time.monotonic() < give_up:
            before = self.cpu_seconds()
            time.sleep(0.05)
            if self.cpu_seconds() - before < 0.002:
                return

    def _process_tree(self) -> dict[int, list[str]]:
        """The fields of /proc/PID/stat that follow the name, for the process and its descendants."""
        stats = {}
        for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
            with suppress(OSError):
                stats[int(name)] = Path(f"/proc/{name}/stat").read_text().rpartition(")")[2].split()
        tree = [self.pid]
        for parent in tree:
            tree += [pid for pid, stat in stats.items() if int(stat[_PARENT]) == parent]
        return {pid: stats[pid] for pid in tree}


def own_cpu_seconds(pid: int) -> float:
    """By the clock that clock_getcpuclockid(3) gives: schedstat's nanoseconds, summed over live and ended threads."""
    return time.clock_gettime((~pid << 3) | 2)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def on_core(core: int, command: Command) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *map(str, command)]


def clean_environment(more: Mapping[str, str]) -> dict[str, str]:
    """No setting, import path or proxy variable of the caller's reaches what is measured."""
    return {"PATH": os.environ["PATH"], **more}


@contextmanager
def serving(command: Command, port: int, core: int, environment: Mapping[str, str]) -> Iterator[Server]:
    """Runs a program from when it listens on `port` until the block ends, then kills it and its children."""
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
