"""Another program's server, run for as long as a `with` lasts."""

import socket
import subprocess
import tempfile
from contextlib import contextmanager

from tests.support.loopback import eventually


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, port, **options):
    with tempfile.TemporaryFile("a+") as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            eventually(lambda: process.poll() is not None or is_listening(port), 90)
            log.seek(0)
            assert process.poll() is None, log.read()
            yield process
        finally:
            process.kill()
