"""`make test-install`. These tests download packages, and try the last commit, not the working tree."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    """Returns what it printed."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout[-20_000:]
    return done.stdout


@pytest.fixture(autouse=True)
def _away_from_this_environment(monkeypatch):
    for name in os.environ.keys() & {"DJANGO_SETTINGS_MODULE", "PYTHONPATH", "VIRTUAL_ENV", "MAKEFLAGS"}:
        monkeypatch.delenv(name)


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    return tmp_path / "clone"
