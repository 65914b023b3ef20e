"""Real `hubctl serve` and `hubctl worker` processes."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import requests

from tests.settings import ENVIRONMENT
from tests.support.loopback import eventually
from tests.support.ports import free_port

HUBCTL = str(Path(sys.executable).with_name("hubctl"))


def web():
    """A client that no proxy variable or .netrc of the developer's affects."""
    client = requests.Session()
    client.trust_env = False
    return client


def environment_with(**changes):
    """By default this test process's Hub. Another HUB_DATA_DIR means a brand-new one, on SQLite unless it says."""
    apart = {"DATABASE_URL": "", "REDIS_URL": ""} if "HUB_DATA_DIR" in changes else {}
    return {"PATH": os.environ["PATH"], **ENVIRONMENT, **apart, **changes}


def hubctl(*arguments, under=(), program=HUBCTL, **environment):
    with tempfile.TemporaryDirectory() as home:
        command, environment = [*under, program, *map(str, arguments)], environment_with(**environment)
        return subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True, timeout=150)


class _Process:
    # Whose log counts as this one's too.
    worker = None
    program = HUBCTL

    def __init__(self, command, environment, wait):
        self._command, self.environment = command, environment_with(**environment)
        self._home = tempfile.TemporaryDirectory()
        self.folder = Path(self._home.name)
        self._log = self.folder / "log"
        self.start(wait)

    def start(self, wait=True):
        """Also for starting it again, after `kill` or `stop`."""
        with self._log.open("a") as log:
            self._logged_before = log.tell()
            self.process = subprocess.Popen(
                self._command, env=self.environment, cwd=self._home.name, stdout=log, stderr=log, start_new_session=True
            )
        if wait:
            self.wait_until_up()

    def wait_until_up(self):
        try:
            eventually(lambda: self.process.poll() is not None or self._is_up(), 90)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.close()
            raise

    @property
    def log(self):
        return self._log.read_text() + (self.worker.log if self.worker else "")

    @property
    def entries(self):
        """This process's whole log lines, parsed."""
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1] if line.startswith("{")]

    @property
    def errors(self):
        """What was logged as an error, oldest first."""
        entries = sorted(self.entries + (self.worker.entries if self.worker else []), key=lambda entry: entry["time"])
        failures = [entry for entry in entries if entry["level"] in ("error", "critical")]
        return [f"{entry['message']}\n{entry.get('exception', '')}" for entry in failures]

    def hubctl(self, *arguments, under=()):
        return hubctl(*arguments, under=under, program=self.program, **self.environment)

    def stop(self):
        """Returns its exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        with suppress(ProcessLookupError):
            if self.process.returncode is None:
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def close(self):
        self.kill()
        self._home.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Node(_Process):
    """Keywords in capitals are settings; see `environment_with`. `under` is a command to start `program` with."""

    def __init__(self, *flags, port=None, wait=True, under=(), program=HUBCTL, **environment):
        self.port, self.program = port or free_port(), program
        self.url = f"http://127.0.0.1:{self.port}"
        command = [*under, program, "serve", "--port", str(self.port), *flags]
        super().__init__(command, {"HUB_PUBLIC_URL": self.url, **environment}, wait)

    @property
    def first_operator_link(self):
        return re.search(r"http\S+/join/\S+", self.log)[0]

    def _is_up(self):
        try:
            return web().get(f"{self.url}/healthz", timeout=5).ok
        except requests.RequestException:
            return False


class Worker(_Process):
    def __init__(self, wait=True, **environment):
        super().__init__([HUBCTL, "worker"], environment, wait)

    def _is_up(self):
        return b"The worker is running." in self._log.read_bytes()[self._logged_before :]
