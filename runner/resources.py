"""What all the servers of one runner share."""

from __future__ import annotations

from dataclasses import dataclass, field

from runner.builds.service import Builds
from runner.leases.own_addresses import OwnAddresses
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
    own_addresses: OwnAddresses
    back_off: BackOff = field(default_factory=BackOff)
