"""The latency of calls while the same process, on the same core, does its slowest other work."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from benchmarks.gateway.background import repeating
from benchmarks.gateway.hub import Hub, running_hub
from benchmarks.gateway.load import calling, latency
from benchmarks.gateway.processes import Server
from benchmarks.gateway.report import Findings, table
from tests.support.certificates import AUTHORITY
from tests.support.git_host import GitHost
from tests.support.packages import package

_AGENTS, _PAUSE_MS = 8, 10


def measure(behind: Server, rounds: int, seconds: int) -> Findings:
    with (
        GitHost() as host,
        AUTHORITY.cert_pem.tempfile() as roots,
        running_hub(0.02, behind.origin, HUB_CA_BUNDLE=roots) as hub,
    ):
        repo = host.repo()
        repo.commit(package("https://tools.invalid/mcp") | {f"data/{n}": os.urandom(10_000) for n in range(200)})
        browser = hub.sign_in()
        # With how often a second each may run: sign-ins are throttled.
        chores: dict[str, tuple[Callable[[], object], float]] = {
            "Nothing": (lambda: None, 0),
            "Rendering the MCP page": (lambda: browser.get(f"{hub.server.origin}/mcp/").raise_for_status(), 1000),
            "Signing in, which hashes a password": (hub.sign_in, 40 / (3 * seconds)),
            "Fetching a 2 MB git repo": (lambda: _fetch(hub, repo.url), 1000),
        }
        latency(hub.target(), 4, _AGENTS)
        rows = []
        for name, (chore, pace) in chores.items():
            with repeating(chore, pace or 1) as times, calling(hub.target(), 3 * seconds, _AGENTS, _PAUSE_MS) as calls:
                pass
            rows.append([name, str(times.result()) if pace else "", f"{calls.median_ms:.1f}", f"{calls.p99_ms:.1f}"])
    head = ["Meanwhile", f"Times in {3 * seconds} s", "Median ms", "99th percentile ms"]
    return Findings([], {"stalls": table(head, *rows)})


def _fetch(hub: Hub, url: str) -> None:
    draft = hub.api("POST", "drafts/", {"git": {"url": url}})
    while draft["state"] == "reading":
        time.sleep(0.2)
        draft = hub.api("GET", f"drafts/{draft['id']}/")
    if draft["state"] != "ready":
        raise RuntimeError(draft["problems"])
