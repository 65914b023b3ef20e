"""What all the servers of one runner share."""

from __future__ import annotations

from dataclasses import dataclass, field

from formats.hosted.program import Host
from runner.builds.service import Builds
from runner.processes.back_off import BackOff
from runner.processes.capacity import Capacity
from runner.sandbox import Sandbox
from runner.settings import Settings


@dataclass(frozen=True, repr=False)
class Resources:
    settings: Settings
    sandbox: Sandbox
    builds: Builds
    capacity: Capacity
    # Where the runner listens, which no hosted server may reach.
    own_addresses: tuple[Host, ...]
    back_off: BackOff = field(default_factory=BackOff)
