"""`make test-install`. These tests download packages. Those that clone try the last commit, not the working tree."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.node import web

ROOT = Path(__file__).parents[2]
# Variables of this run, which a user's shell would not have.
_OURS = ["DJANGO_SETTINGS_MODULE", "HUB_TEST_RELEASE", "MAKEFLAGS", "PROCESSES", "PYTEST_ADDOPTS", "PYTHONPATH"]
_OURS += ["PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV"]


def run(*command, **options):
    """Returns what it printed."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout[-20_000:]
    return done.stdout


def wheel_url(hub_url):
    """The wheel that the Hub's download page links."""
    [path] = re.findall(r'href="([^"]+\.whl)"', web().get(f"{hub_url}/download/").text)
    return hub_url + path


@pytest.fixture(autouse=True)
def _away_from_this_environment(monkeypatch):
    for name in _OURS:
        monkeypatch.delenv(name, raising=False)
    # Most of pip's time goes on compiling modules that the Hub never imports. Python compiles those that it does.
    monkeypatch.setenv("PIP_COMPILE", "0")


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    return tmp_path / "clone"
