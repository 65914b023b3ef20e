"""A real `hubctl serve` process."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import requests

from tests.settings import ENVIRONMENT
from tests.support.loopback import eventually, free_port

HUBCTL = str(Path(sys.executable).with_name("hubctl"))


def web():
    """A client that no proxy variable or .netrc of the developer's affects."""
    client = requests.Session()
    client.trust_env = False
    return client


class Node:
    """By default on this test process's database. Give it another HUB_DATA_DIR for a brand-new Hub."""

    def __init__(self, *flags, port=None, **environment):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {"PATH": os.environ["PATH"], **ENVIRONMENT, "HUB_PUBLIC_URL": self.url, **environment}
        self._home = tempfile.TemporaryDirectory()
        self._log = Path(self._home.name, "log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [HUBCTL, "serve", "--port", str(self.port), *flags],
                env=self.environment,
                cwd=self._home.name,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            eventually(self._is_healthy, 90)
        except BaseException:
            self.close()
            raise

    @property
    def log(self):
        return self._log.read_text()

    @property
    def first_operator_link(self):
        return re.search(r"http\S+/join/\S+", self.log)[0]

    def hubctl(self, *arguments):
        command = [HUBCTL, *arguments]
        return subprocess.run(command, env=self.environment, cwd=self._home.name, capture_output=True, text=True)

    def _is_healthy(self):
        assert self.process.poll() is None, self.log
        try:
            return web().get(f"{self.url}/healthz", timeout=5).ok
        except requests.RequestException:
            return False

    def close(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self._home.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
