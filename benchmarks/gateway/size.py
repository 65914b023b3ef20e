"""The Gateway's rate on a big Hub, with every Session calling, against its rate on an empty one."""

from __future__ import annotations

import asyncio
from statistics import median

import aiohttp

from benchmarks.gateway.beside import repeating
from benchmarks.gateway.hubs import Hub, running_hub
from benchmarks.gateway.load import CONNECTIONS, Target, Throughput, latency, throughput
from benchmarks.gateway.processes import Server
from benchmarks.gateway.report import Findings, Goal, table

# As many as start and end if 10,000 Sessions last an hour each.
SESSIONS_A_SECOND = 3


def measure(behind: Server, rounds: int, seconds: int) -> Findings:
    runs: list[list[Throughput]] = [[], [], []]
    empty_runs, big_runs, churning_runs = runs
    with running_hub(0, behind.origin) as empty, running_hub(1, behind.origin) as big:
        target, sessions = big.target("The big Hub"), len(big.session_tokens)
        cpu = big.server.cpu_seconds()
        asyncio.run(_call_once_as_each(target))
        cold_ms = (big.server.cpu_seconds() - cpu) / sessions * 1e3
        latency(empty.target(), 2, connections=4)
        # Twice as many, as the difference sought is small.
        for _ in range(2 * rounds):
            empty_runs.append(throughput(empty.target(), behind, seconds))
            big_runs.append(throughput(target, behind, seconds))
            with repeating(lambda: _start_and_end(big), SESSIONS_A_SECOND):
                churning_runs.append(throughput(target, behind, seconds))
        resident = big.server.resident_bytes()

    rates = [median(run.calls_a_second for run in each) for each in runs]
    names = ["Empty", "Big", f"Big, while {SESSIONS_A_SECOND} Sessions a second start and end"]
    rows = [
        [name, f"{rate:,.0f}", f"{median(run.cpu_us for run in each):,.0f}"]
        for name, rate, each in zip(names, rates, runs, strict=True)
    ]
    cold = f"A Session's first call costs {cold_ms:.1f} ms of CPU. The big Hub ended at {resident / 1e6:.0f} MB."
    return Findings(
        [
            Goal("Rate on a big Hub, against an empty one", rates[1] / rates[0], 0.8, "{:.0%}"),
            Goal("The same while Sessions start and end", rates[2] / rates[0], 0.8, "{:.0%}"),
        ],
        {"size": f"{table(['Hub', 'Calls a second', 'CPU µs a call'], *rows)}\n\n{cold}"},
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
