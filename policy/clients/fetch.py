"""The client for tasks: requests, with the egress check on every connection and so at every hop."""

from __future__ import annotations

import socket
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool, PoolManager
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError, NewConnectionError

from policy.egress import Egress
from policy.tls import TlsIdentity, tls_context

MAX_REDIRECTS = 5
USER_AGENT = "mcp-team-hub"


def pool_manager(egress: Egress) -> PoolManager:
    """For libraries that speak urllib3. Raises `AddressForbidden` from any request."""
    # Key pins hook into asynchronous handshakes only, so an Endpoint's traffic takes the other two clients.
    assert not egress.origin

    class Checked(HTTPConnection):
        def _new_conn(self) -> socket.socket:
            timeout = self.timeout if isinstance(self.timeout, int | float) else None
            try:
                return egress.connect(self.host.strip("[]"), self.port, timeout)
            except TimeoutError as error:
                raise ConnectTimeoutError(self, f"Connecting to {self.host} timed out.") from error
            except OSError as error:
                raise NewConnectionError(self, str(error)) from error

    class CheckedTls(Checked, HTTPSConnection):
        pass

    class Pool(HTTPConnectionPool):
        ConnectionCls = Checked

    class TlsPool(HTTPSConnectionPool):
        ConnectionCls = CheckedTls

    manager = PoolManager(ssl_context=tls_context(egress.ca_bundle, TlsIdentity()))
    manager.pool_classes_by_scheme = {"http": Pool, "https": TlsPool}
    return manager


class _CheckedAdapter(HTTPAdapter):
    def __init__(self, egress: Egress) -> None:
        super().__init__()
        self.poolmanager = pool_manager(egress)

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The pool's context already holds the roots."""


def fetch_session(egress: Egress) -> requests.Session:
    session = requests.Session()
    # Ambient proxies and .netrc would send traffic, or credentials, that nobody asked for.
    session.trust_env = False
    session.max_redirects = MAX_REDIRECTS
    session.headers["User-Agent"] = USER_AGENT
    adapter = _CheckedAdapter(egress)
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session
