"""Gets the peers and the load generator."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.gateway.processes import ROOT, Command

CACHE = ROOT / ".cache" / "bench"
FASTMCP, CONTEXTFORGE = "4.2.10", "1.1.0"


def system_programs() -> None:
    os.environ["PATH"] += ":/usr/sbin"
    missing = [package for name, package in [("nginx", "nginx-light"), ("wrk", "wrk")] if not shutil.which(name)]
    if missing and not (os.geteuid() == 0 and shutil.which("apt-get")):
        sys.exit(f"The benchmark needs nginx and wrk. On Debian: sudo apt-get install {' '.join(missing)}")
    if missing:
        _run(["apt-get", "update", "--quiet"])
        _run(["apt-get", "install", "--quiet", "--yes", *missing])


def fastmcp() -> Path:
    # It would otherwise serve on a slower loop and parser than the Hub's.
    return _environment(f"fastmcp-{FASTMCP}", sys.executable, f"fastmcp=={FASTMCP}", "uvloop", "httptools")


def contextforge() -> Path:
    # It needs Python 3.12. Without micromamba, uv finds or downloads one.
    python: str | Path = "3.12"
    if shutil.which("micromamba"):
        python = CACHE / "python-3.12" / "bin" / "python"
        if not python.exists():
            _run(
                [
                    "micromamba",
                    "create",
                    "--yes",
                    "--quiet",
                    "-p",
                    python.parents[1],
                    "-c",
                    "conda-forge",
                    "python=3.12",
                ]
            )
    return _environment(f"contextforge-{CONTEXTFORGE}", python, f"mcp-contextforge-gateway=={CONTEXTFORGE}")


def _environment(name: str, python: str | Path, *requirements: str) -> Path:
    """The Python of a virtual environment that has these."""
    folder, uv = CACHE / name, CACHE / "uv" / "bin" / "uv"
    if not (folder / "installed").exists():
        print(f"Installing {name} into {folder}.", flush=True)
        if not uv.exists():
            _run([sys.executable, "-m", "venv", uv.parents[1]])
            _run([uv.with_name("pip"), "install", "--quiet", "uv"])
        _run([uv, "venv", "--quiet", "--clear", "--python", python, folder])
        _run([uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *requirements])
        (folder / "installed").touch()
    return folder / "bin" / "python"


def _run(command: Command) -> None:
    subprocess.run(list(map(str, command)), check=True)
