"""Fetches other people's programs into .cache/, once."""

import shutil
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

from tests.support.npm import CACHE, npm_package

SUITE, SUITE_VERSION = "@modelcontextprotocol/conformance", "0.2.0-alpha.12"
LEAST_NODE = 22
FOLDER = CACHE / "conformance"


def node():
    fetched = FOLDER / "node"
    for program in (shutil.which("node"), shutil.which("node", path=fetched / "bin")):
        if program and _major_version(program) >= LEAST_NODE:
            return program
    if not shutil.which("micromamba"):
        sys.exit(f"The conformance suite needs Node {LEAST_NODE} or later on PATH, or micromamba to fetch it.")
    wanted = ["--override-channels", "--channel", "conda-forge", f"nodejs>={LEAST_NODE}"]
    subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", fetched, *wanted], check=True)
    return str(fetched / "bin/node")


def suite():
    """The package's folder."""
    return npm_package(SUITE, SUITE_VERSION, beside=Path(node()).parent)


def reference_server():
    """The SDK's own conformance server, which only its source distribution holds."""
    release = f"mcp-{version('mcp')}"
    script = FOLDER / f"{release}-everything-server.py"
    if not script.exists():
        wanted = ["--no-deps", "--no-binary", "mcp", f"mcp=={version('mcp')}"]
        subprocess.run([sys.executable, "-m", "pip", "download", "--quiet", "--dest", FOLDER, *wanted], check=True)
        with tarfile.open(FOLDER / f"{release}.tar.gz") as source:
            member = f"{release}/examples/servers/everything-server/mcp_everything_server/server.py"
            script.write_bytes(source.extractfile(member).read())
    return script


def _major_version(program):
    return int(subprocess.check_output([program, "--version"], text=True).removeprefix("v").split(".")[0])
