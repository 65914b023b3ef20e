"""Starts the MCP server that every proxy forwards to, with and without TLS."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme

from benchmarks.gateway.client import Target, http_session
from benchmarks.gateway.processes import LOAD_CORE, ROOT, Server, free_port, serving
from benchmarks.gateway.sites import PLAIN, Site


@dataclass(frozen=True)
class Upstream:
    server: Server
    tls_origin: str
    # The certificate to trust, as a PEM file.
    authority: Path

    def origin(self, site: Site) -> str:
        return self.tls_origin if site.uses_tls else self.server.origin

    def url(self, site: Site) -> str:
        return self.origin(site) + site.path

    def target(self, site: Site = PLAIN) -> Target:
        """The site with no proxy before it, and no TLS."""
        return Target("The server", self.server, site.path, [site.secret])

    def requests_served(self) -> int:
        return int(http_session().get(f"{self.server.origin}/requests-served", timeout=30).text)


@contextmanager
def running_upstream() -> Iterator[Upstream]:
    port, tls_port, authority = free_port(), free_port(), trustme.CA()
    with tempfile.TemporaryDirectory() as folder:
        authority.cert_pem.write_to_path(trusted := Path(folder, "authority.pem"))
        certificate = authority.issue_cert("127.0.0.1", "localhost")
        certificate.private_key_and_cert_chain_pem.write_to_path(chain := f"{folder}/server.pem")
        command = [sys.executable, "-m", "benchmarks.gateway.mcp_server", str(port), str(tls_port), chain]
        with serving(command, port, LOAD_CORE, {"PYTHONPATH": str(ROOT)}) as server:
            yield Upstream(server, f"https://127.0.0.1:{tls_port}", trusted)
