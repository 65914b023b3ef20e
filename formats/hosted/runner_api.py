"""What the Hub and the runner exchange over HTTP. Bodies are JSON, written and read with msgspec.

Every request carries `Authorization: Bearer <the runner's token>`.
"""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

import msgspec

from formats.hosted.locks import Lock
from formats.hosted.program import Host, Program, Registry

# GET: a Status.
STATUS_PATH = "/status"
# POST a Wanted: a Resolution, or 422 with a Refusal's `as_data`.
RESOLVE_PATH = "/resolve"
# POST a Wanted: a Latest, or 422 likewise.
LATEST_PATH = "/latest"
# POST a Launch: one Event a line, for as long as the lease lasts. Closing a key's last lease kills its processes.
LEASE_PATH = "/lease"
# Streamable HTTP, to the server that the key's lease launched.
MCP_PATH = "/mcp"

# Names one Session's use of one Installation, with one set of values. A load balancer hashes it.
KEY_HEADER = "runner-key"
# Holds a Fault, on a reply that is the runner's own and not the server's. Its body is a sentence.
FAULT_HEADER = "runner-fault"
HEARTBEAT_SECONDS = 15
MAX_EVENT_BYTES = 1024 * 1024
# The token can only be guessed online, and 12 random bytes in Base64 are this long.
MIN_TOKEN_LENGTH = 16


class Fault(StrEnum):
    """After any but DIED, the request has not reached the server."""

    NO_LEASE = "no_lease"
    NO_SANDBOX = "no_sandbox"
    CANNOT_START = "cannot_start"
    BACKING_OFF = "backing_off"
    TOO_MANY = "too_many"
    DIED = "died"


@dataclass(frozen=True)
class Status:
    # Why nothing can run, and what to do about it. Empty if the sandbox works.
    sandbox_problem: str
    # Likewise for one registry's packages, such as when Node is missing.
    registry_problems: dict[Registry, str]
    node_version: str
    python_version: str
    running: int
    max_running: int


@dataclass(frozen=True, repr=False)
class Wanted:
    program: Program
    # The Hub's HUB_NPM_REGISTRY or HUB_PYPI_INDEX, which may hold a password. The runner's own setting comes first.
    registry_url: str = ""


@dataclass(frozen=True)
class Resolution:
    # With its exact version, its command and its lock's hash.
    program: Program
    lock: Lock
    description: str = ""
    # Who published it, where the registry says.
    publisher: str = ""
    # Sentences for the Draft, such as which install scripts were left out.
    notes: tuple[str, ...] = ()
    # All that the package offers, so that an edit can choose another without the runner.
    commands: tuple[str, ...] = ()


@dataclass(frozen=True)
class Latest:
    version: str


@dataclass(frozen=True, repr=False)
class Launch:
    program: Program
    lock: Lock
    # The secrets' values, by key.
    values: dict[str, str]
    # Whose processes count together against a limit: a Session's id, or "" for a check.
    session: str
    # Launches with the same `installation` share a back-off when the server keeps crashing.
    installation: str
    # Where the Hub itself listens, which no hosted server may reach.
    hub_addresses: tuple[Host, ...] = ()
    # Whether the listed hosts may be private or loopback. The build's Endpoint and the hosted tier must both allow it.
    private_addresses: bool = False
    registry_url: str = ""


@dataclass(frozen=True)
class Event:
    """`ready` or `failed` comes first, after any heartbeats. The Hub must mask `text`, which may be the server's."""

    # stderr: whole lines. refused: a name or host that the server tried. exited: how a process ended unasked.
    kind: Literal["heartbeat", "ready", "failed", "stderr", "refused", "exited"]
    text: str = field(default="", repr=False)
    fault: Fault | None = None


async def events_in(chunks: AsyncIterable[bytes]) -> AsyncIterator[Event]:
    """The Events of a lease's response. Raises msgspec.DecodeError at a line that is none, or is too long."""
    unfinished = b""
    async for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in filter(None, lines):
            yield msgspec.json.decode(line, type=Event)
        if len(unfinished) > MAX_EVENT_BYTES:
            raise msgspec.DecodeError
