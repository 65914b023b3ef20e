"""Loads a proxy with calls from wrk, and measures its rate and latency."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import sqrt
from pathlib import Path
from statistics import mean, median, stdev

from benchmarks.gateway.client import Target
from benchmarks.gateway.processes import LOAD_CORE, on_core
from benchmarks.gateway.report import Goal, table
from benchmarks.gateway.upstream import Upstream

# A noisy machine must not excuse a real loss.
_MOST_NOISE = 0.05


@dataclass(frozen=True)
class Throughput:
    calls_a_second: float
    cpu_us: float


@dataclass
class Latency:
    median_ms: float = 0
    p99_ms: float = 0
    replies: int = 0


def measure_throughput(target: Target, upstream: Upstream, seconds: int) -> Throughput:
    """Counts at the MCP server, inside a longer run: calls cut off by either end would cost a slow proxy most."""

    def sample() -> tuple[float, float, int]:
        return target.server.cpu_seconds(), time.monotonic(), upstream.requests_served()

    with calling(target, seconds + 1):
        time.sleep(0.7)
        before = sample()
        time.sleep(seconds)
        cpu, elapsed, calls = (now - then for now, then in zip(sample(), before, strict=True))
    target.server.wait_until_idle()
    return Throughput(calls / elapsed, cpu / calls * 1e6)


def measure_latency(target: Target, seconds: int, connections: int = 1) -> Latency:
    with calling(target, seconds, connections) as measured:
        pass
    target.server.wait_until_idle()
    return measured


def warm_up(target: Target) -> None:
    measure_latency(target, 2, connections=4)


@contextmanager
def calling(target: Target, seconds: int, connections: int | None = None, pause_ms: int = 0) -> Iterator[Latency]:
    """Runs wrk during the block, and fills in the Latency at its end. One wrong reply stops the benchmark."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tokens").write_text("\n".join(target.tokens))
        Path(folder, "headers").write_text("\n".join(f"{name}: {value}" for name, value in target.headers().items()))
        Path(folder, "params").write_bytes(target.call.params)
        Path(folder, "expected").write_bytes(target.call.expected)
        flags = [
            "-t1",
            f"-c{connections or target.call.connections}",
            f"-d{seconds}s",
            "--timeout=60s",
            f"-s{Path(__file__).with_name('calls.lua')}",
        ]
        command = on_core(LOAD_CORE, ["wrk", *flags, target.url, "--", folder, pause_ms])
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace") as wrk:
            try:
                yield (measured := Latency())
                report = wrk.communicate(timeout=seconds + 60)[0]
            finally:
                wrk.kill()
    replies, failed, p50, p99, first_wrong = report.partition("RESULT\t")[2].split("\t", 4)
    if int(failed) or not int(replies):
        sys.exit(f"{target.name} answered {replies} calls, and {failed} went wrong. {first_wrong[:500]}")
    measured.median_ms, measured.p99_ms = float(p50) / 1000, float(p99) / 1000
    measured.replies = int(replies)


def alternate(targets: Sequence[Target], upstream: Upstream, rounds: int, seconds: int) -> dict[str, list[Throughput]]:
    """Measures each target in turn, by name. Every other round is in reverse, which cancels a steady drift."""
    runs: dict[str, list[Throughput]] = {target.name: [] for target in targets}
    for number in range(rounds):
        for target in reversed(targets) if number % 2 else targets:
            runs[target.name].append(measure_throughput(target, upstream, seconds))
    return runs


def rate_against(runs: list[Throughput], others: list[Throughput]) -> tuple[float, float]:
    """The mean ratio of the rates, round by round, and its noise as two standard errors."""
    ratios = [run.calls_a_second / other.calls_a_second for run, other in zip(runs, others, strict=True)]
    return mean(ratios), 2 * stdev(ratios) / sqrt(len(ratios))


def no_slower(what: str, ratio: float, noise: float) -> Goal:
    return Goal(f"{what}, with noise of ±{noise:.1%}", ratio, 1 - min(noise, _MOST_NOISE), "{:.1%}")


def throughput_table(subject: str, runs: dict[str, list[Throughput]]) -> str:
    rows = []
    for name, each in runs.items():
        rates, cpu_us = [run.calls_a_second for run in each], median(run.cpu_us for run in each)
        rows.append([name, f"{median(rates):,.0f}", f"{min(rates):,.0f} to {max(rates):,.0f}", f"{cpu_us:,.0f}"])
    return table([subject, "Calls a second", f"Range of {len(rates)} rounds", "CPU µs a call"], *rows)
