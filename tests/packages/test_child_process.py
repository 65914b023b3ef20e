import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from formats.git_source import parse_git_source
from formats.refusal import Refusal
from packages.child_process import ChildFailed, OutOfMemory, OutOfTime, run_in_child


def run(function, *arguments, seconds=30):
    return run_in_child(partial(function, *arguments), seconds=seconds, memory_bytes=200 * 1024 * 1024)


def test_the_child_is_told_none_of_the_hubs_settings(monkeypatch):
    monkeypatch.setenv("HUB_VAULT_KEYS", "secret")

    assert run(os.getenv, "HUB_VAULT_KEYS", "unset") == "unset"


def test_the_child_is_stopped_at_its_limits():
    with pytest.raises(OutOfMemory):
        run(bytearray, 300 * 1024 * 1024)
    with pytest.raises(OutOfTime):
        run(time.sleep, 30, seconds=0.3)


def test_a_refusal_keeps_its_codes_and_field_paths():
    with pytest.raises(Refusal) as here:
        parse_git_source("no URL")
    with pytest.raises(Refusal) as there:
        run(parse_git_source, "no URL")

    assert (there.value.details, there.value.field) == (here.value.details, "url")


def test_the_child_can_write_nothing_to_a_file(tmp_path):
    with pytest.raises(ChildFailed):
        run((tmp_path / "file").write_text, "x")

    assert (tmp_path / "file").read_text() == ""


def test_the_childs_reply_may_name_no_code():
    with pytest.raises(ChildFailed, match="pathlib"):
        run(Path, "x")


def test_what_the_child_runs_loads_none_of_the_servers_libraries():
    script = "import sys, packages.git.fetch, packages.git.package_files, packages.icons.downloads; print(*sys.modules)"

    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert "dulwich" in loaded
    assert not {"django", "pydantic", "requests", "httpx2", "cryptography", "asyncio"} & set(loaded)
