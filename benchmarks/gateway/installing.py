"""Gets what is measured, and the load generator."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from benchmarks.gateway.processes import ROOT, Command

CACHE = ROOT / ".cache" / "bench"
FASTMCP, CONTEXTFORGE = "4.2.10", "1.1.0"
# All three run on one interpreter, as builds of Python differ much in speed. ContextForge needs this version.
PYTHON = "3.12"


def system_programs() -> None:
    os.environ["PATH"] += ":/usr/sbin"
    missing = [package for name, package in [("nginx", "nginx-light"), ("wrk", "wrk")] if not shutil.which(name)]
    if missing and not (os.geteuid() == 0 and shutil.which("apt-get")):
        sys.exit(f"The benchmark needs nginx and wrk. On Debian: sudo apt-get install {' '.join(missing)}")
    if missing:
        _run(["apt-get", "update", "--quiet"])
        _run(["apt-get", "install", "--quiet", "--yes", *missing])


@cache
def hub() -> Path:
    """This checkout, with the versions that requirements.txt pins today."""
    requirements = ROOT / "requirements.txt"
    pins = hashlib.sha256(requirements.read_bytes()).hexdigest()[:8]
    return _environment(f"hub-{pins}", f"--requirement={requirements}", f"--editable={ROOT}")


def fastmcp() -> Path:
    # It would otherwise serve on a slower loop and parser than the Hub's.
    return _environment(f"fastmcp-{FASTMCP}", f"fastmcp=={FASTMCP}", "uvloop", "httptools")


def contextforge() -> Path:
    return _environment(f"contextforge-{CONTEXTFORGE}", f"mcp-contextforge-gateway=={CONTEXTFORGE}")


def _interpreter() -> str | Path:
    """Without micromamba, uv finds or downloads one."""
    if not shutil.which("micromamba"):
        return PYTHON
    prefix = CACHE / f"python-{PYTHON}"
    if not prefix.exists():
        _run(["micromamba", "create", "--yes", "--quiet", "-p", prefix, "-c", "conda-forge", f"python={PYTHON}"])
    return prefix / "bin" / "python"


def _environment(name: str, *requirements: str) -> Path:
    """The Python of a virtual environment that has these."""
    folder, uv = CACHE / f"{name}-on-{PYTHON}", CACHE / "uv" / "bin" / "uv"
    if not (folder / "installed").exists():
        print(f"Installing {name} into {folder}.", flush=True)
        if not uv.exists():
            _run([sys.executable, "-m", "venv", uv.parents[1]])
            _run([uv.with_name("pip"), "install", "--quiet", "uv"])
        _run([uv, "venv", "--quiet", "--clear", "--python", _interpreter(), folder])
        _run([uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *requirements])
        (folder / "installed").touch()
    return folder / "bin" / "python"


def _run(command: Command) -> None:
    subprocess.run(list(map(str, command)), check=True)
