"""Loads a proxy with wrk, and measures it."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from benchmarks.gateway.processes import LOAD_CORE, Server, free_port, on_core, serving
from benchmarks.workload import ECHOED

CONNECTIONS = 32


@dataclass(frozen=True)
class Target:
    name: str
    server: Server
    path: str
    tokens: Sequence[str]
    tool: str = "echo"
    # A slow proxy needs longer for its rate to settle.
    patience: int = 1

    @property
    def url(self) -> str:
        return self.server.origin + self.path


@dataclass(frozen=True)
class Throughput:
    calls_a_second: float
    cpu_us: float


@dataclass
class Latency:
    median_ms: float = 0
    p99_ms: float = 0


def web() -> requests.Session:
    client = requests.Session()
    client.trust_env = False
    return client


@contextmanager
def upstream() -> Iterator[Server]:
    port = free_port()
    with serving([sys.executable, "-m", "benchmarks.gateway.upstream", port], port, LOAD_CORE, {}) as server:
        yield server


def throughput(target: Target, behind: Server, seconds: int) -> Throughput:
    """Counted at the MCP server, inside a longer run: calls cut off by either end would cost a slow proxy most."""

    def sample() -> tuple[float, int, float]:
        return time.monotonic(), calls_served(behind), target.server.cpu_seconds()

    with calling(target, (seconds + 1) * target.patience):
        time.sleep(0.7 * target.patience)
        before = sample()
        time.sleep(seconds * target.patience)
        elapsed, calls, cpu = (now - then for now, then in zip(sample(), before, strict=True))
    _until_idle(target.server)
    return Throughput(calls / elapsed, cpu / calls * 1e6)


def latency(target: Target, seconds: int, connections: int = 1, pause_ms: int = 0) -> Latency:
    with calling(target, seconds, connections, pause_ms) as measured:
        pass
    _until_idle(target.server)
    return measured


def calls_served(server: Server) -> int:
    return int(web().get(f"{server.origin}/calls", timeout=30).text)


@contextmanager
def calling(target: Target, seconds: int, connections: int = CONNECTIONS, pause_ms: int = 0) -> Iterator[Latency]:
    """The Latency is filled in at the end. One wrong reply stops the benchmark."""
    with tempfile.NamedTemporaryFile("w") as tokens:
        print(*target.tokens, sep="\n", file=tokens, flush=True)
        flags = [
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "--timeout=60s",
            f"-s{Path(__file__).with_name('calls.lua')}",
        ]
        command = on_core(LOAD_CORE, ["wrk", *flags, target.url, "--", tokens.name, target.tool, ECHOED, pause_ms])
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
            try:
                yield (measured := Latency())
                report = wrk.communicate(timeout=seconds + 60)[0]
            finally:
                wrk.kill()
    replies, failed, median, p99, first_wrong = report.partition("RESULT\t")[2].split("\t", 4)
    if int(failed) or not int(replies):
        sys.exit(f"{target.name} answered {replies} calls, and {failed} went wrong. {first_wrong[:500]}")
    measured.median_ms, measured.p99_ms = float(median) / 1000, float(p99) / 1000


def _until_idle(server: Server) -> None:
    """What one proxy has left to do must not be charged to the next."""
    for _ in range(50):
        before = server.cpu_seconds()
        time.sleep(0.2)
        if server.cpu_seconds() - before < 0.015:
            return
