"""Measures the CPU that one request of each real kind costs the Hub, nginx and FastMCP."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from statistics import median

from benchmarks.gateway import payloads, peers
from benchmarks.gateway.cases import SMALL_CALL, Case, download, tool_list, upload
from benchmarks.gateway.client import Client, Reply, Target, WrongReply
from benchmarks.gateway.hub import hub_with_sites
from benchmarks.gateway.options import Options
from benchmarks.gateway.payloads import KB, MB
from benchmarks.gateway.report import Findings, Goal, table
from benchmarks.gateway.sites import DASHED_SECRET, LIST_OF_100, LIST_OF_527, TLS, Site
from benchmarks.gateway.upstream import Upstream

CASES = {
    "Small result as JSON": SMALL_CALL,
    "Small result as an event": download(framing="event"),
    "100 KB of text as JSON": download("text", 100 * KB),
    "100 KB of text as an event": download("text", 100 * KB, "event"),
    "100 KB of rows as JSON": download("rows", 100 * KB),
    "100 KB of rows as an event": download("rows", 100 * KB, "event"),
    "10 MB of text as JSON": download("text", 10 * MB),
    "10 MB of text as an event": download("text", 10 * MB, "event"),
    "10 MB of rows as JSON": download("rows", 10 * MB),
    "10 MB of rows as an event": download("rows", 10 * MB, "event"),
    "1,000 progress events": download(framing="event", progress_events=1000),
    "Arguments of 1.5 MB of rows": upload(lambda: payloads.rows(1500 * KB)),
    "Arguments of 15 MB of rows": upload(lambda: payloads.rows(15 * MB)),
    "Secret starts with `-`: 10 MB of text as JSON": download("text", 10 * MB, site=DASHED_SECRET),
    "Secret starts with `-`: 10 MB of text as an event": download("text", 10 * MB, "event", DASHED_SECRET),
    "TLS: small result as an event": download(framing="event", site=TLS),
    "TLS: 100 KB of text as an event": download("text", 100 * KB, "event", TLS),
    "List of 100 tools": tool_list(LIST_OF_100),
    "List of 527 tools": tool_list(LIST_OF_527),
}
_AGAINST_FASTMCP = ["100 KB of text as an event", "100 KB of rows as an event", "List of 100 tools"]
# The name of a goal, its case, and the baseline case.
_AT_MOST_TWICE = [
    ("10 MB of text as an event, CPU against JSON", "10 MB of text as an event", "10 MB of text as JSON"),
    ("10 MB of rows as an event, CPU against JSON", "10 MB of rows as an event", "10 MB of rows as JSON"),
    (
        "10 MB of text as an event with a secret that starts with `-`, CPU against JSON with a usual one",
        "Secret starts with `-`: 10 MB of text as an event",
        "10 MB of text as JSON",
    ),
]
_PEERS: dict[str, Callable[[Upstream, Site], AbstractContextManager[Target]]] = {
    "nginx": peers.nginx,
    "FastMCP": peers.fastmcp,
}
# A sample is as many requests as fit in this share of `--seconds`, and at least one.
_SAMPLE_SHARE = 0.05
_TIMEOUT_SECONDS = 30

# Milliseconds of CPU in each round, or why the proxy could not carry the case.
Samples = list[float] | str


def measure(upstream: Upstream, options: Options) -> Findings:
    cases = {name: case for name, case in CASES.items() if options.selects(name)}
    sites = dict.fromkeys(case.site for case in cases.values())
    samples: dict[str, dict[str, Samples]] = {}
    with hub_with_sites(upstream, sites) as hub:
        print(f"The Hub is process {hub.server.pid}.", flush=True)
        for site in sites:
            of_site = {name: case for name, case in cases.items() if case.site == site}
            samples |= _measure_site(hub.target(site), upstream, site, of_site, options)

    proxies = ["Hub", *([] if options.hub_only else _PEERS)]
    head = ["Traffic", *(f"{proxy}, CPU ms" for proxy in proxies)]
    rows = [[name, *(_cell(samples[name][proxy]) for proxy in proxies)] for name in cases]
    return Findings(_goals(samples), {"traffic": table(head, *rows)})


def _measure_site(
    hub: Target, upstream: Upstream, site: Site, cases: dict[str, Case], options: Options
) -> dict[str, dict[str, Samples]]:
    """Each round has every case and proxy in turn, so that the machine's drift falls on all of them alike."""
    with ExitStack() as running:
        starters = {} if options.hub_only else _PEERS
        targets = {"Hub": hub} | {
            name: running.enter_context(start(upstream, site)) for name, start in starters.items()
        }
        samples: dict[str, dict[str, Samples]] = {name: {proxy: [] for proxy in targets} for name in cases}
        for _ in range(options.rounds):
            for name, case in cases.items():
                for proxy, so_far in samples[name].items():
                    if isinstance(so_far, str):
                        continue
                    try:
                        so_far.append(_cpu_ms(targets[proxy], upstream, case, options, is_first=not so_far))
                    except WrongReply as wrong:
                        if proxy != "FastMCP":
                            sys.exit(f"{proxy} failed at {name}: {wrong}.")
                        samples[name][proxy] = str(wrong)
                        # A failure can leave FastMCP's one client broken, which must not fail the next case.
                        targets[proxy] = running.enter_context(starters[proxy](upstream, site))
    return samples


def _cpu_ms(target: Target, upstream: Upstream, case: Case, options: Options, *, is_first: bool) -> float:
    with closing(Client(target, _TIMEOUT_SECONDS)) as client:
        if is_first:
            case.check(client.post(case.body))
            target.server.wait_until_idle()
        replies: list[Reply] = []
        served, cpu = upstream.requests_served(), target.server.cpu_seconds()
        until = time.monotonic() + options.seconds * _SAMPLE_SHARE
        while not replies or time.monotonic() < until:
            replies.append(client.post(case.body))
        target.server.wait_until_idle()
        cpu = target.server.cpu_seconds() - cpu
    for reply in set(replies):
        case.check(reply)
    if upstream.requests_served() - served < len(replies):
        raise WrongReply("answered without asking the server")
    return cpu / len(replies) * 1000


def _cell(samples: Samples) -> str:
    if isinstance(samples, str):
        return f"Fails: `{samples}`"
    return f"{median(samples):,.{2 if median(samples) < 10 else 0}f}"


def _goals(samples: dict[str, dict[str, Samples]]) -> list[Goal]:
    goals = []
    for name in _AGAINST_FASTMCP:
        if "FastMCP" in samples.get(name, {}):
            ratio = _ratio(samples[name]["Hub"], samples[name]["FastMCP"])
            goals.append(Goal(f"{name}, CPU against FastMCP's", ratio, 0.2, "{:.0%}", is_ceiling=True))
    for what, name, baseline in _AT_MOST_TWICE:
        if name in samples and baseline in samples:
            ratio = _ratio(samples[name]["Hub"], samples[baseline]["Hub"])
            goals.append(Goal(what, ratio, 2, "{:.1f}x", is_ceiling=True))
    return goals


def _ratio(ours: Samples, theirs: Samples) -> float | None:
    """The median of the rounds' ratios. A case that one side could not carry has none."""
    if isinstance(ours, str) or isinstance(theirs, str):
        return None
    return median(one / other for one, other in zip(ours, theirs, strict=True))
