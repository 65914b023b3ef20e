"""Sends MCP requests one at a time, and reads their replies without parsing them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException

import requests

from benchmarks.gateway.processes import Server
from benchmarks.workload import ECHOED

PROTOCOL_VERSION, MODERN_VERSION = "2025-11-25", "2026-07-28"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CONNECTIONS = 32
CLIENT_INFO = {"name": "benchmark", "version": "1"}
_HANDSHAKE = {"protocolVersion": PROTOCOL_VERSION, "capabilities": {}, "clientInfo": CLIENT_INFO}
INITIALIZE = json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": _HANDSHAKE}).encode()


class WrongReply(Exception):
    """A proxy did not deliver what the server sent."""


@dataclass(frozen=True)
class Call:
    """The `tools/call` that wrk repeats."""

    params: bytes = b'{"name":"echo","arguments":{"text":"Is anyone there?"}}'
    # What every reply must hold, byte for byte.
    expected: bytes = ECHOED.encode()
    connections: int = CONNECTIONS


@dataclass(frozen=True)
class Target:
    """An MCP URL, the process that serves it, the tokens that it takes, and how it is called."""

    name: str
    server: Server
    path: str
    tokens: Sequence[str]
    more_headers: Mapping[str, str] = field(default_factory=dict)
    call: Call = Call()

    @property
    def url(self) -> str:
        return self.server.origin + self.path

    def headers(self, token_number: int = 0, version: str = PROTOCOL_VERSION) -> dict[str, str]:
        return {
            "Authorization": f"Bearer {self.tokens[token_number % len(self.tokens)]}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": version,
            **self.more_headers,
        }


@dataclass(frozen=True)
class Reply:
    status: int
    is_events: bool
    # The code in the Hub-Error header, if the Hub refused.
    refusal: str
    body: bytes

    @property
    def is_too_large(self) -> bool:
        """The Hub gives its code in a header or, once a stream has begun, in the last event."""
        return self.refusal == "too_large" or (self.is_events and b'"too_large' in self.body[-2000:])


class Client:
    """One kept-alive connection. It spends its time in system calls, so it hardly delays the other threads."""

    def __init__(self, target: Target, timeout: float = 120) -> None:
        self._target = target
        self._connection = HTTPConnection(target.server.origin.removeprefix("http://"), timeout=timeout)

    def post(self, body: bytes, version: str = PROTOCOL_VERSION) -> Reply:
        try:
            self._connection.request("POST", self._target.path, body, self._target.headers(version=version))
            response = self._connection.getresponse()
            is_events = response.getheader("Content-Type", "").startswith("text/event-stream")
            return Reply(response.status, is_events, response.getheader("Hub-Error", ""), response.read())
        except (OSError, HTTPException) as error:
            raise WrongReply("no answer in time" if isinstance(error, TimeoutError) else "broken connection") from error

    def close(self) -> None:
        self._connection.close()


def http_session() -> requests.Session:
    """A client for pages and the API that ignores the caller's proxy settings."""
    session = requests.Session()
    session.trust_env = False
    return session


def initialize(target: Target) -> dict[str, str]:
    """Shakes hands as a legacy client does, and returns the header that it then sends, if it is given one."""
    response = http_session().post(target.url, INITIALIZE, headers=target.headers(), timeout=30)
    if b'"result"' not in response.content:
        raise WrongReply(f"{target.name} answered HTTP {response.status_code}: {response.text[:500]}")
    return {name: response.headers[name] for name in ["Mcp-Session-Id"] if name in response.headers}
