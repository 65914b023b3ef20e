"""Compares the rate of a call through the one URL with that of the same call at the server's own URL."""

from __future__ import annotations

from dataclasses import dataclass, replace
from statistics import median

import msgspec

from benchmarks.gateway import payloads
from benchmarks.gateway.client import (
    CLIENT_INFO,
    CONNECTIONS,
    MODERN_VERSION,
    PROTOCOL_VERSION,
    VERSION_KEY,
    Call,
    Target,
    initialize,
)
from benchmarks.gateway.hub import Hub, hub_with_sites
from benchmarks.gateway.load import Throughput, alternate, measure_latency
from benchmarks.gateway.mcp_server import Download
from benchmarks.gateway.options import Options
from benchmarks.gateway.payloads import KB, MB
from benchmarks.gateway.report import Findings, Goal, table
from benchmarks.gateway.sites import MODERN, PLAIN
from benchmarks.gateway.upstream import Upstream

_LEAST_RATIO = 0.7
_MODERN_META = {
    VERSION_KEY: MODERN_VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
}
_RESULTS = {
    "small result as JSON": Download(),
    "small result as an event": Download(framing="event"),
    "100 KB of text as an event": Download("text", 100 * KB, "event"),
    "100 KB of rows with URIs as JSON": Download("rows with URIs", 100 * KB),
    "10 MB of text as an event": Download("text", 10 * MB, "event"),
}


@dataclass(frozen=True)
class Case:
    version: str
    asked: Download


CASES = {
    f"{version}, {name}": Case(version, asked)
    for version in (PROTOCOL_VERSION, MODERN_VERSION)
    for name, asked in _RESULTS.items()
}


def measure(upstream: Upstream, options: Options) -> Findings:
    rows, ratios = [], dict[str, list[float]]()
    with hub_with_sites(upstream, [PLAIN, MODERN]) as hub:
        print(f"The Hub is process {hub.server.pid}.", flush=True)
        for name in filter(options.selects, CASES):
            targets = targets_for(hub, CASES[name])
            for target in targets:
                # This warms it up, and opens the one URL's link to the server.
                measure_latency(target, 1, connections=2)
            own, one = alternate(targets, upstream, options.rounds, options.seconds).values()
            by_round = [ours.calls_a_second / theirs.calls_a_second for ours, theirs in zip(one, own, strict=True)]
            ratios.setdefault(CASES[name].version, []).append(median(by_round))
            spread = f"{min(by_round):.0%} to {max(by_round):.0%}"
            rows.append([name, *_figures(own), *_figures(one), f"{median(by_round):.0%}", spread])

    head = ["Client and result", "Own URL, calls a second", "CPU µs", "One URL, calls a second", "CPU µs"]
    goals = [
        Goal(f"Rate at the one URL against the own URL, lowest for {version}", min(each), _LEAST_RATIO, "{:.0%}")
        for version, each in ratios.items()
    ]
    return Findings(goals, {"one-url": table([*head, "Ratio", f"Range of {options.rounds} rounds"], *rows)})


def targets_for(hub: Hub, case: Case) -> tuple[Target, Target]:
    """The server's own URL, and the one URL. The server is of the client's era, as the own URL requires."""
    site = MODERN if case.version == MODERN_VERSION else PLAIN
    own = hub.target(site, "The own URL")
    one = replace(own, name="The one URL", path="/gateway/")
    return _calling(own, "download", case), _calling(one, f"{site.qualifier}__download", case)


def _calling(target: Target, tool: str, case: Case) -> Target:
    params: dict[str, object] = {"name": tool, "arguments": case.asked}
    if case.version == MODERN_VERSION:
        params["_meta"] = _MODERN_META
        headers = {"MCP-Protocol-Version": MODERN_VERSION, "Mcp-Method": "tools/call", "Mcp-Name": tool}
    else:
        headers = initialize(target)
    # All the result's members, beside which a modern one has its `resultType` and `_meta`.
    expected = payloads.result(case.asked.kind, case.asked.size)[1:-1]
    # More of the largest results at once would be over the memory that one Session may hold.
    connections = 2 if case.asked.size >= MB else CONNECTIONS
    return replace(target, more_headers=headers, call=Call(msgspec.json.encode(params), expected, connections))


def _figures(runs: list[Throughput]) -> list[str]:
    return [f"{median(run.calls_a_second for run in runs):,.0f}", f"{median(run.cpu_us for run in runs):,.0f}"]
