"""Programs that are not ours: finding one, and running its server for as long as a `with` lasts."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager

import pytest

from tests.support.loopback import eventually


def lacking(reason):
    """Skips the test, but never in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def needs_program(*names, also_in=()):
    """The path of the first of them that is installed."""
    path = os.pathsep.join([os.environ["PATH"], *map(str, also_in)])
    found = (shutil.which(name, path=path) for name in names)
    return next(filter(None, found), None) or lacking(f"{names[0]} is not installed.")


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, port, seconds=90, **options):
    with tempfile.TemporaryFile("a+") as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            eventually(lambda: process.poll() is not None or is_listening(port), seconds)
            log.seek(0)
            assert process.poll() is None, log.read()
            yield process
        finally:
            process.kill()
