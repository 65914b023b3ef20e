"""npm packages, installed on demand into .cache/."""

import fcntl
import os
import subprocess
from pathlib import Path

from tests.support.program import needs_program

CACHE = Path(__file__).parents[2] / ".cache"


def npm_package(name, version, beside=None):
    """Returns the package's folder. `beside` is where to look first for npm and Node."""
    prefix = CACHE / "npm" / f"{name.rpartition('/')[2]}-{version}"
    prefix.mkdir(parents=True, exist_ok=True)
    # Several test processes may ask at once.
    with (prefix / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "installed").exists():
            path = os.pathsep.join(map(str, filter(None, [beside, os.environ["PATH"]])))
            flags = ["--no-save", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
            needs_program("npm", also_in=filter(None, [beside]))
            command = ["npm", "install", "--loglevel=error", *flags, "--prefix", prefix, f"{name}@{version}"]
            subprocess.run(command, env=os.environ | {"PATH": path}, check=True, timeout=600)
            (prefix / "installed").touch()
    return prefix / "node_modules" / name
