"""Whether hosted servers can run, for pages and the API. Asking starts the Hub's own runner, so few pages do."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from formats.refusal import Refusal
from formats.text import quoted_line
from packages.hosted import runner_client
from workspaces.models import User
from workspaces.permissions import Action, require

CACHED_SECONDS = 3


@dataclass(frozen=True)
class RunnerStatus:
    # Why no hosted server can run, and what to do about it: the runner is down, or has no sandbox.
    problem: str = ""
    # By registry: why its packages can't run, such as when Node is missing.
    registry_problems: dict[str, str] = field(default_factory=dict)
    node_version: str = ""
    python_version: str = ""
    running: int = 0
    max_running: int = 0


class _Cache:
    status = RunnerStatus()
    until = float("-inf")


def runner_status(*, actor: User) -> RunnerStatus:
    """Behind a load balancer, it is the status of whichever runner answered."""
    require(actor, Action.ADD_SERVER)
    if time.monotonic() >= _Cache.until:
        _Cache.status = _ask()
        _Cache.until = time.monotonic() + CACHED_SECONDS
    return _Cache.status


def _ask() -> RunnerStatus:
    try:
        found = runner_client.status()
    except Refusal as refusal:
        return RunnerStatus(str(refusal))
    return RunnerStatus(
        problem=_line(found.sandbox_problem),
        registry_problems={name: _line(text) for name, text in found.registry_problems.items() if text},
        node_version=_line(found.node_version),
        python_version=_line(found.python_version),
        running=found.running,
        max_running=found.max_running,
    )


def _line(text: str) -> str:
    return quoted_line(text, runner_client.MAX_SENTENCE_LENGTH)
