"""The wheel at /download/, installed in an empty environment with pip's defaults."""

import json
import subprocess
import sys

import pytest

from tests.hub.support import OwnHub
from tests.hubctl.terminal import Terminal
from tests.install.conftest import ROOT, run, wheel_url
from tests.support.mcp_server import McpServer
from tests.support.node import Node

pytestmark = pytest.mark.timeout(1200)

MAX_INSTALLED_BYTES = 40_000_000
_SERVER_PACKAGES = {"django", "celery", "kombu", "psycopg", "redis", "hub", "core"}


def test_the_wheel_is_small_and_does_a_members_work(tmp_path, closing, monkeypatch):
    node = closing(Node(HUB_DATA_DIR=str(tmp_path / "data")))
    hub, environment = OwnHub(node), tmp_path / "environment"
    hub.set_up(closing(McpServer()))
    # The size includes bytecode. It leaves out pip, as the environments of uv and pipx do.
    monkeypatch.delenv("PIP_COMPILE")
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    run(sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", wheel_url(node.url))

    [installed] = environment.glob("lib/*/site-packages")
    assert sum(file.stat().st_size for file in installed.rglob("*") if file.is_file()) < MAX_INSTALLED_BYTES
    assert {each.name for each in installed.iterdir()} & {"hubctl", *_SERVER_PACKAGES} == {"hubctl"}

    terminal, program = Terminal(tmp_path), environment / "bin/hubctl"
    terminal.install_harnesses()
    as_member = {"env": terminal.environment, "cwd": terminal.folder}
    assert f"-{run(program, '--version', **as_member).split()[1]}-" in wheel_url(node.url)
    assert "Logged in" in run(program, "login", node.url, input=hub.token, **as_member)
    assert "Linear" in run(program, "installation", "list", **as_member)
    assert "is valid" in run(program, "check", ROOT / "examples/notes-mcp", **as_member)
    run(program, "run", "codex", "--repo", "acme/web", **as_member)
    assert f"{node.url}/gateway/linear" in " ".join(json.loads((tmp_path / "seen.json").read_text())["arguments"])

    serve = subprocess.run([program, "serve", "--port", "1"], capture_output=True, text=True, **as_member)
    assert serve.returncode == 1 and serve.stderr.count("\n") == 1 and "pip install" in serve.stderr
