"""Compares the Hub's rate and latency for small calls with those of nginx and FastMCP."""

from __future__ import annotations

from contextlib import ExitStack
from statistics import median

from benchmarks.gateway import installing, peers
from benchmarks.gateway.chart import bar_chart
from benchmarks.gateway.hub import hub_with_sites
from benchmarks.gateway.load import alternate, measure_latency, throughput_table, warm_up
from benchmarks.gateway.options import Options
from benchmarks.gateway.processes import ROOT
from benchmarks.gateway.report import Findings, Goal
from benchmarks.gateway.sites import PLAIN
from benchmarks.gateway.upstream import Upstream

_CHART = ROOT / "docs" / "images" / "gateway-speed.svg"


def measure(upstream: Upstream, options: Options) -> Findings:
    with ExitStack() as running:
        targets = [running.enter_context(hub_with_sites(upstream, [PLAIN])).target()]
        print(f"The Hub is process {targets[0].server.pid}.", flush=True)
        if not options.hub_only:
            targets += [running.enter_context(start(upstream)) for start in (peers.nginx, peers.fastmcp)]
        for target in targets:
            warm_up(target)
        runs = alternate(targets, upstream, options.rounds, options.seconds)
        delays: dict[str, list[float]] = {name: [] for name in runs}
        for _ in range(min(options.rounds, 3)):
            direct = measure_latency(upstream.target(), 1).median_ms
            for target in targets:
                delays[target.name].append(measure_latency(target, 1).median_ms - direct)

    rate = {name: median(run.calls_a_second for run in each) for name, each in runs.items()}
    cpu = {name: median(run.cpu_us for run in each) for name, each in runs.items()}
    delay = {name: median(each) for name, each in delays.items()}
    added = ", ".join(f"{name} {ms:.2f} ms" for name, ms in delay.items())
    section = f"{throughput_table('Proxy', runs)}\n\nAdded to a call's median latency: {added}."
    if options.hub_only:
        return Findings([], {"speed": section})
    goals = [
        Goal("Small calls a second, against FastMCP", rate["Hub"] / rate["FastMCP"], 10, "{:.1f}x"),
        Goal("CPU for a small call, against nginx", cpu["Hub"] / cpu["nginx"], 15, "{:.1f}x", is_ceiling=True),
        Goal("Added latency, against FastMCP's", delay["Hub"] / delay["FastMCP"], 0.25, "{:.0%}", is_ceiling=True),
    ]
    section += f" The peers are nginx {peers.nginx_version()} and FastMCP {installing.FASTMCP}."
    chart = bar_chart("Tool calls a second, one worker on one core", rate, "Hub")
    return Findings(goals, {"speed": section}, {_CHART: chart})
