"""Measures the latency of calls while the same process, on the same core, does its slowest other work."""

from __future__ import annotations

import os
from collections.abc import Callable

from benchmarks.gateway.background import repeating
from benchmarks.gateway.hub import Hub, populated_hub
from benchmarks.gateway.load import calling, warm_up
from benchmarks.gateway.options import Options
from benchmarks.gateway.report import Findings, table
from benchmarks.gateway.upstream import Upstream
from tests.support.certificates import AUTHORITY
from tests.support.git_host import GitHost
from tests.support.packages import package

_AGENTS, _PAUSE_MS = 8, 10


def measure(upstream: Upstream, options: Options) -> Findings:
    seconds = 2 * options.seconds
    with (
        GitHost() as host,
        AUTHORITY.cert_pem.tempfile() as roots,
        populated_hub(upstream, 0.02, HUB_CA_BUNDLE=roots) as hub,
    ):
        repo = host.repo()
        repo.commit(package("https://tools.invalid/mcp") | {f"data/{n}": os.urandom(10_000) for n in range(200)})
        browser = hub.sign_in()
        # Each task, and how many times a second it may run. Sign-ins are throttled.
        tasks: dict[str, tuple[Callable[[], object], float]] = {
            "Nothing": (lambda: None, 0),
            "Rendering the MCP page": (lambda: browser.get(f"{hub.server.origin}/mcp/").raise_for_status(), 1000),
            "Signing in, which hashes a password": (hub.sign_in, 40 / seconds),
            "Fetching a 2 MB git repo": (lambda: _fetch(hub, repo.url), 1000),
        }
        warm_up(hub.target())
        rows = []
        for name, (task, pace) in tasks.items():
            with repeating(task, pace or 1) as times, calling(hub.target(), seconds, _AGENTS, _PAUSE_MS) as calls:
                pass
            rows.append([name, str(times.result()) if pace else "", f"{calls.median_ms:.1f}", f"{calls.p99_ms:.1f}"])
    head = ["Meanwhile", f"Times in {seconds} s", "Median ms", "99th percentile ms"]
    return Findings([], {"other-work": table(head, *rows)})


def _fetch(hub: Hub, url: str) -> None:
    draft = hub.api("POST", "drafts/", {"git": {"url": url}})
    hub.wait_until_ready(f"drafts/{draft['id']}/", pause_seconds=0.2)
