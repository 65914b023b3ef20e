"""Ports for servers that bind them later, or never."""

import fcntl
import os
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

# Below the range that the system hands out, or a stand-in on port 0 could take a port before its server has started.
_untried = iter(range(20_000, 32_000))
# Each test process locks one byte for each of its ports, until it exits.
_claims = os.open(Path(tempfile.gettempdir(), f"hub-tests-port-claims-{os.getuid()}"), os.O_CREAT | os.O_WRONLY, 0o600)


def free_port():
    """A port that nothing listens on, and that no other test is given."""
    for port in _untried:
        with suppress(OSError):
            fcntl.lockf(_claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            socket.create_server(("127.0.0.1", port)).close()
            return port
    raise AssertionError("The tests have used up their ports.")
