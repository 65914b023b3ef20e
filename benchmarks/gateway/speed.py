"""The Hub against nginx, FastMCP and ContextForge, in interleaved rounds."""

from __future__ import annotations

import subprocess
from collections import defaultdict
from statistics import median

from benchmarks.gateway import installing, peers
from benchmarks.gateway.chart import bar_chart
from benchmarks.gateway.hub import running_hub
from benchmarks.gateway.load import Target, latency, throughput
from benchmarks.gateway.processes import ROOT, Server
from benchmarks.gateway.report import Findings, Goal, table
from benchmarks.workload import SECRET


def measure(behind: Server, rounds: int, seconds: int) -> Findings:
    rates: dict[str, list[float]] = defaultdict(list)
    cpus: dict[str, list[float]] = defaultdict(list)
    delays: dict[str, list[float]] = defaultdict(list)
    with (
        peers.nginx(behind) as nginx,
        peers.fastmcp(behind) as fastmcp,
        peers.contextforge(behind) as contextforge,
        running_hub(0, behind.origin) as hub,
    ):
        targets = [nginx, hub.target(), fastmcp, contextforge]
        for target in targets:
            latency(target, 2 * target.patience, connections=4)
        for _ in range(rounds):
            direct = latency(Target("The server", behind, "/mcp", [SECRET]), 1).median_ms
            for target in targets:
                loaded = throughput(target, behind, seconds)
                rates[target.name].append(loaded.calls_a_second)
                cpus[target.name].append(loaded.cpu_us)
                delays[target.name].append(latency(target, target.patience).median_ms - direct)

    rate, cpu, delay = ({name: median(each) for name, each in figures.items()} for figures in (rates, cpus, delays))
    versions = {"nginx": _nginx_version(), "FastMCP": installing.FASTMCP, "ContextForge": installing.CONTEXTFORGE}
    rows = [
        [
            f"{name} {versions.get(name, '')}".strip(),
            f"{rate[name]:,.0f}",
            f"{min(rates[name]):,.0f} to {max(rates[name]):,.0f}",
            f"{cpu[name]:,.0f}",
            f"{delay[name]:.2f}",
        ]
        for name in rate
    ]
    head = ["Proxy", "Calls a second", f"Range of {rounds} rounds", "CPU µs a call", "Added median ms"]
    return Findings(
        [
            Goal("Calls a second, against tuned FastMCP", rate["Hub"] / rate["FastMCP"], 10, "{:.1f}x"),
            Goal("Calls a second, against tuned ContextForge", rate["Hub"] / rate["ContextForge"], 100, "{:.0f}x"),
            Goal("CPU for a call, against nginx", cpu["Hub"] / cpu["nginx"], 15, "{:.1f}x", is_ceiling=True),
            Goal(
                "Added median latency, against FastMCP's",
                delay["Hub"] / delay["FastMCP"],
                0.25,
                "{:.0%}",
                is_ceiling=True,
            ),
        ],
        {"speed": table(head, *rows)},
        {ROOT / "docs/images/gateway-speed.svg": bar_chart("Tool calls a second, one worker on one core", rate, "Hub")},
    )


def _nginx_version() -> str:
    return subprocess.run(["nginx", "-v"], capture_output=True, text=True, check=True).stderr.split("/")[1].split()[0]
