"""Real stdio servers, and the ways to run them without the Hub: by hand, and behind supergateway."""

from __future__ import annotations

import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gateway import installing
from benchmarks.gateway.client import INITIALIZE, Target
from benchmarks.gateway.processes import PROXY_CORE, ROOT, clean_environment, free_port, on_core, serving

SUPERGATEWAY = "4.0.0"


@dataclass(frozen=True)
class StdioServer:
    name: str
    registry: str
    package: str
    version: str
    command: str

    def installed(self) -> Path:
        """Its command, as npm or uv installs it."""
        if self.registry == "npm":
            return installing.npm_commands(self.package, self.version) / self.command
        return installing.pypi_commands(self.package, self.version) / self.command


EVERYTHING = StdioServer(
    "everything", "npm", "@modelcontextprotocol/server-everything", "2026.8.31", "mcp-server-everything"
)
SERVERS = [
    EVERYTHING,
    StdioServer("notion", "npm", "@notionhq/notion-mcp-server", "2.5.2", "notion-mcp-server"),
    StdioServer("time", "pypi", "mcp-server-time", "2026.10.19", "mcp-server-time"),
]


def seconds_to_start_by_hand(server: StdioServer) -> float:
    """From starting the program until it has answered `initialize`."""
    command, began = on_core(PROXY_CORE, [server.installed()]), time.monotonic()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=clean_environment({})
    ) as process:
        assert process.stdin and process.stdout
        process.stdin.write(INITIALIZE + b"\n")
        process.stdin.flush()
        answer, seconds = process.stdout.readline(), time.monotonic() - began
        process.kill()
    if b'"serverInfo"' not in answer:
        sys.exit(f"{server.package} answered {answer[:500]!r}")
    return seconds


@contextmanager
def supergateway(server: StdioServer) -> Iterator[Target]:
    """At its cheapest: it keeps one process for the MCP session, logs nothing and checks no token."""
    port, program = free_port(), installing.npm_commands("supergateway", SUPERGATEWAY) / "supergateway"
    # It takes a port but no address.
    node = ["node", "--require", str(ROOT / "tests/interop/loopback_only.cjs"), str(program)]
    flags = ["--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none", "--port", str(port)]
    with serving([*node, "--stdio", shlex.quote(str(server.installed())), *flags], port, PROXY_CORE, {}) as running:
        yield Target("supergateway", running, "/mcp", ["unused"])
