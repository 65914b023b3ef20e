"""urllib3, with the egress check on every connection and so at every hop. Child processes load this alone."""

from __future__ import annotations

import socket

from urllib3 import HTTPConnectionPool, HTTPSConnectionPool, PoolManager
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError, NewConnectionError

from egress.check import Egress
from egress.tls import TlsIdentity, tls_context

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
        def connect(self) -> None:
            # Set here, so that a fetch over plain http never loads the roots.
            self.ssl_context = tls_context(egress.ca_bundle, TlsIdentity())
            super().connect()

    class Pool(HTTPConnectionPool):
        ConnectionCls = Checked

    class TlsPool(HTTPSConnectionPool):
        ConnectionCls = CheckedTls

    manager = PoolManager()
    manager.pool_classes_by_scheme = {"http": Pool, "https": TlsPool}
    return manager
