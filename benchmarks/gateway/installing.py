"""Installs the proxies that are measured, and the load generator."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.gateway.processes import ROOT, Command

CACHE = ROOT / ".cache" / "bench"
FASTMCP = "4.2.10"
RELEASE, _RELEASE_COMMIT = "0.1.0", "60df084"
# Every Python proxy runs on one interpreter, as builds differ much in speed. The Hub's image has this version.
PYTHON = "3.12"


@dataclass(frozen=True)
class Build:
    """A copy of the Hub's source, and the Python of the environment that it is installed in."""

    source: Path
    python: Path


def system_programs() -> None:
    os.environ["PATH"] += ":/usr/sbin"
    packages = {"nginx": "nginx-light", "wrk": "wrk", "bwrap": "bubblewrap", "npm": "npm"}
    missing = [package for name, package in packages.items() if not shutil.which(name)]
    if missing and not (os.geteuid() == 0 and shutil.which("apt-get")):
        sys.exit(f"The benchmark needs more programs. On Debian: sudo apt-get install {' '.join(missing)}")
    if missing:
        _run(["apt-get", "update", "--quiet"])
        _run(["apt-get", "install", "--quiet", "--yes", *missing])


@cache
def checkout() -> Build:
    return _build("hub", ROOT)


@cache
def release() -> Build:
    source = CACHE / f"source-{_RELEASE_COMMIT}"
    if not source.exists():
        archive = subprocess.run(["git", "-C", ROOT, "archive", _RELEASE_COMMIT], capture_output=True, check=False)
        if archive.returncode:
            sys.exit(f"Comparing with {RELEASE} needs a git clone with the commit {_RELEASE_COMMIT} in its history.")
        (unfinished := source.with_suffix(".part")).mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", unfinished], input=archive.stdout, check=True)
        unfinished.rename(source)
    return _build("release", source)


def fastmcp() -> Path:
    # FastMCP would otherwise serve on a slower loop and parser than the Hub's.
    return _environment(f"fastmcp-{FASTMCP}", f"fastmcp=={FASTMCP}", "uvloop", "httptools")


def pypi_commands(package: str, version: str) -> Path:
    return _environment(f"{package}-{version}", f"{package}=={version}").parent


def npm_commands(package: str, version: str) -> Path:
    folder = CACHE / f"{package.rpartition('/')[2]}-{version}"
    if not (folder / "installed").exists():
        flags = ["--loglevel=error", "--ignore-scripts", "--no-audit", "--no-fund"]
        _run(["npm", "install", *flags, "--prefix", folder, f"{package}@{version}"])
        (folder / "installed").touch()
    return folder / "node_modules" / ".bin"


def _build(name: str, source: Path) -> Build:
    """Installs `source` with the versions that it pins, and again whenever its pins or entry points change."""
    requirements = source / "requirements.txt"
    inputs = bytes(source) + requirements.read_bytes() + (source / "pyproject.toml").read_bytes()
    name += f"-{hashlib.sha256(inputs).hexdigest()[:8]}"
    return Build(source, _environment(name, f"--requirement={requirements}", f"--editable={source}"))


def _interpreter() -> str | Path:
    """A Python from conda-forge or, without micromamba, a version for uv to find or download."""
    if not shutil.which("micromamba"):
        return PYTHON
    prefix = CACHE / f"python-{PYTHON}"
    if not prefix.exists():
        _run(["micromamba", "create", "--yes", "--quiet", "-p", prefix, "-c", "conda-forge", f"python={PYTHON}"])
    return prefix / "bin" / "python"


def _environment(name: str, *requirements: str) -> Path:
    """The Python of a virtual environment that has the requirements."""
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
