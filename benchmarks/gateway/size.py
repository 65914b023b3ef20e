"""The Gateway's rate on a big Hub, with every Session calling, against its rate on an empty one."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from itertools import permutations
from math import sqrt
from statistics import mean, stdev

import aiohttp

from benchmarks.gateway.background import repeating
from benchmarks.gateway.hub import Hub, running_hub
from benchmarks.gateway.load import CONNECTIONS, Target, Throughput, latency, throughput
from benchmarks.gateway.processes import Server
from benchmarks.gateway.report import Findings, Goal, table

# As many as start and end if 10,000 Sessions last an hour each.
SESSIONS_A_SECOND = 3


def measure(behind: Server, rounds: int, seconds: int) -> Findings:
    with running_hub(0, behind.origin) as empty, running_hub(1, behind.origin) as big:
        cpu = big.server.cpu_seconds()
        asyncio.run(_call_once_as_each(big.target()))
        cold_ms = (big.server.cpu_seconds() - cpu) / len(big.session_tokens) * 1e3
        latency(empty.target(), 2, connections=4)

        def churning() -> Throughput:
            with repeating(lambda: _start_and_end(big), SESSIONS_A_SECOND):
                return throughput(big.target("The big Hub"), behind, seconds)

        cases: dict[str, Callable[[], Throughput]] = {
            "Empty": lambda: throughput(empty.target(), behind, seconds),
            "Big": lambda: throughput(big.target("The big Hub"), behind, seconds),
            f"Big, while {SESSIONS_A_SECOND} Sessions a second start and end": churning,
        }
        runs: dict[str, list[Throughput]] = {name: [] for name in cases}
        # The difference sought is no larger than the machine's drift, so a round here has all six orders.
        for order in [*permutations(cases)] * rounds:
            for name in order:
                runs[name].append(cases[name]())
        resident = big.server.resident_bytes()

    rates = [[run.calls_a_second for run in each] for each in runs.values()]
    rows = [
        [name, f"{mean(rate):,.0f}", f"{stdev(rate) / sqrt(len(rate)):,.0f}", f"{mean(r.cpu_us for r in each):,.0f}"]
        for (name, each), rate in zip(runs.items(), rates, strict=True)
    ]
    head = ["Hub", f"Calls a second, mean of {len(rates[0])}", "Its standard error", "CPU µs a call"]
    cold = f"A Session's first call costs {cold_ms:.1f} ms of CPU. The big Hub ended at {resident / 1e6:.0f} MB."
    on_empty, on_big, while_churning = map(mean, rates)
    return Findings(
        [
            Goal("Rate on a big Hub, against an empty one", on_big / on_empty, 0.8, "{:.0%}"),
            Goal("The same while Sessions start and end", while_churning / on_empty, 0.8, "{:.0%}"),
        ],
        {"size": f"{table(head, *rows)}\n\n{cold}"},
    )


def _start_and_end(hub: Hub) -> None:
    session = hub.api("POST", "sessions/", {"repo": "acme/repo-0"})
    hub.api("POST", f"sessions/{session['id']}/end/")


async def _call_once_as_each(target: Target) -> None:
    call = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    tokens = iter(target.tokens)

    async def keep_calling(client: aiohttp.ClientSession) -> None:
        for token in tokens:
            async with client.post(target.url, json=call, headers={"Authorization": f"Bearer {token}"}) as reply:
                await reply.read()

    async with aiohttp.ClientSession(raise_for_status=True) as client:
        await asyncio.gather(*(keep_calling(client) for _ in range(CONNECTIONS)))
