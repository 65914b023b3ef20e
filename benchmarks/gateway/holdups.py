"""Measures how long the worst requests and replies within the limits hold up another Session's small calls."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from statistics import median

from benchmarks.gateway import payloads
from benchmarks.gateway.cases import SMALL_CALL, Case, batch, download, many_params, tool_list, upload
from benchmarks.gateway.client import Client, Reply, Target, WrongReply
from benchmarks.gateway.hub import Hub, hub_with_sites
from benchmarks.gateway.options import Options
from benchmarks.gateway.payloads import KB, MB
from benchmarks.gateway.report import Findings, Goal, table
from benchmarks.gateway.sites import LIST_OF_15_MB, LIST_OF_2000, LIST_OF_HUGE_TOOLS, PLAIN
from benchmarks.gateway.upstream import Upstream, running_upstream

CASES = {
    "100,000 small events, gzipped": download(framing="gzip", progress_events=100_000),
    "One event of 100 MB, gzipped": download("one letter", 100 * MB, "gzip"),
    "Arguments of 15 MB of rows": upload(lambda: payloads.rows(15 * MB)),
    "Arguments of 15 MB of tiny values": upload(lambda: payloads.repeated(b"[]", 15 * MB)),
    "Arguments of 15 MB of values nested 50 deep": upload(lambda: payloads.nested_values(15 * MB)),
    "9,000 keys in `params`": many_params(9000),
    "A million keys in `params`": many_params(1_000_000),
    "Batch of 100 calls, 15 MB in all": batch(100, 150 * KB),
    "List of 2,000 tools": tool_list(LIST_OF_2000),
    "List of 15 MB": tool_list(LIST_OF_15_MB),
    "List of 15 tools of 1 MB each": tool_list(LIST_OF_HUGE_TOOLS),
    "Result of 10 MB of escapes": download("escapes", 10 * MB, "event"),
    "Result of 10 MB of echoed secrets": download("secrets", 10 * MB, "event"),
    "Result of 1 MB of tiny values": download("tiny values", 1 * MB, "event"),
    "Result of 15 MB of tiny values": download("tiny values", 15 * MB, "event"),
    "Result of 15 MB of values nested 50 deep": download("nested values", 15 * MB, "event"),
    "Notification of 15 MB of tiny values": download("tiny values", 15 * MB, "event", as_log=True),
}
_TARGET_MS = 50
_PAUSE_SECONDS = 0.002
# The Hub may still be recording a call, or freeing its data, after the reply has gone.
_AFTERMATH_SECONDS = 0.2


@dataclass(frozen=True)
class Wait:
    """What one small call waited for."""

    wall_ms: float
    loop_cpu_ms: float


@dataclass(frozen=True)
class Holdup:
    longest: Wait
    # How long the large request itself took.
    took_ms: float
    outcome: str


def measure(upstream: Upstream, options: Options) -> Findings:
    cases = {name: case for name, case in CASES.items() if options.selects(name)}
    # The small calls have a server of their own, so that only the Hub can hold them up.
    with running_upstream() as quiet, hub_with_sites(upstream, (case.site for case in cases.values())) as hub:
        print(f"The Hub is process {hub.server.pid}.", flush=True)
        bystander = _bystander(hub, quiet)
        usual = _small_calls(bystander, lambda: True, linger_seconds=1)
        usual_ms = median(wait.wall_ms for wait in usual)
        rows, waits = [], []
        for name, case in cases.items():
            # The server prepares its reply now, and not while the small calls share its core.
            with closing(Client(upstream.target(case.site))) as direct:
                direct.post(case.body, case.version)
            try:
                runs = [
                    _measure_holdup(hub.target(case.site), case, bystander) for _ in range(max(options.rounds // 2, 1))
                ]
            except WrongReply as wrong:
                rows.append([name, "", "", "", f"Fails: `{wrong}`"])
                continue
            waited = max(run.longest.wall_ms for run in runs) - usual_ms
            figures = [waited, max(run.longest.loop_cpu_ms for run in runs), median(run.took_ms for run in runs)]
            rows.append([name, *(f"{figure:,.0f}" for figure in figures), runs[0].outcome])
            waits.append(waited)

    head = ["One Session's traffic", "Another's longest wait, ms", "Loop's CPU in a wait, ms", "Took, ms", "Outcome"]
    idle = f"With no other traffic, a call took {usual_ms:.1f} ms, and at most {max(w.wall_ms for w in usual):.1f} ms."
    worst = max(waits) if len(waits) == len(cases) else None
    goal = Goal("Longest that one Session holds up another's call", worst, _TARGET_MS, "{:,.0f} ms", is_ceiling=True)
    return Findings([goal], {"holdups": f"{table(head, *rows)}\n\n{idle}"})


def _bystander(hub: Hub, quiet: Upstream) -> Target:
    site = replace(PLAIN, qualifier="bystander")
    hub.approve(quiet.server.origin)
    hub.install(site.qualifier, quiet.url(PLAIN), site.secret)
    target = replace(hub.target(site), tokens=[hub.start_session()])
    # A Session's first call loads what the later ones find in the cache.
    _small_calls(target, lambda: True)
    hub.server.wait_until_idle()
    return target


def _measure_holdup(target: Target, case: Case, bystander: Target) -> Holdup:
    def send() -> tuple[Reply, float]:
        with closing(Client(target)) as client:
            began = time.perf_counter()
            return client.post(case.body, case.version), (time.perf_counter() - began) * 1000

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(send)
        waits = _small_calls(bystander, sending.done)
    reply, took_ms = sending.result()
    # A stated limit on size is a fair answer to such traffic. Any other refusal means that nothing was measured.
    if not reply.is_too_large:
        case.check(reply)
    target.server.wait_until_idle()
    longest = Wait(max(wait.wall_ms for wait in waits), max(wait.loop_cpu_ms for wait in waits))
    return Holdup(longest, took_ms, "Refused as too large" if reply.is_too_large else "Carried")


def _small_calls(target: Target, is_done: Callable[[], bool], linger_seconds: float = _AFTERMATH_SECONDS) -> list[Wait]:
    """Calls one after another, until `linger_seconds` after `is_done` says so."""
    waits, until = [], time.monotonic() + linger_seconds
    with closing(Client(target)) as client:
        while time.monotonic() < until or not is_done():
            cpu, began = target.server.main_thread_cpu_seconds(), time.perf_counter()
            reply = client.post(SMALL_CALL.body)
            waits.append(
                Wait((time.perf_counter() - began) * 1000, (target.server.main_thread_cpu_seconds() - cpu) * 1000)
            )
            SMALL_CALL.check(reply)
            if not is_done():
                until = time.monotonic() + linger_seconds
            time.sleep(_PAUSE_SECONDS)
    return waits
