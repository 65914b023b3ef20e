import io
import json
import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from core.hubctl_wheel import current_wheel
from hubctl.commands.server_entry_points import SERVER_COMMANDS
from tests.support import node
from tests.support.node import HUBCTL

HEAVY = {"django", "celery", "pydantic", "requests", "rich", "yaml", "tomlkit", "cryptography", "dulwich", "mcp"}


def imported_by(code):
    script = f"import atexit, json, sys\natexit.register(lambda: print(json.dumps(list(sys.modules))))\n{code}"
    printed = subprocess.check_output([sys.executable, "-c", script, "--help"], text=True)
    return {name.partition(".")[0] for name in json.loads(printed.splitlines()[-1])}


def test_help_imports_no_heavy_module():
    assert imported_by("from hubctl.main import main; main()") & HEAVY == set()


def test_the_version_is_the_projects(terminal):
    project = tomllib.loads(Path(__file__).parents[2].joinpath("pyproject.toml").read_text())["project"]

    assert terminal("--version").stdout == f"hubctl {project['version']}\n"


def test_the_server_refuses_to_run_beside_the_members_wheel(tmp_path):
    zipfile.ZipFile(io.BytesIO(current_wheel().content)).extractall(tmp_path)

    for command in SERVER_COMMANDS:
        refused = node.hubctl(command, PYTHONPATH=str(tmp_path))
        assert refused.returncode == 1 and "uninstall both" in refused.stderr


def completions(line):
    asking = {"_HUBCTL_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    return subprocess.check_output([HUBCTL], env=os.environ | asking, text=True).split()


def test_the_shell_completes_commands_and_the_hubs_plain_names(hubctl, hub, monkeypatch):
    for name in ("nightly", "n$(id)"):
        hub.start_session(workspace="acme", name=name)

    assert completions("hubctl session r") == ["restart"]
    assert completions("hubctl session end n") == ["nightly"]
    assert completions("hubctl run claude --repo a") == ["acme/web"]
    monkeypatch.setenv("HUB_TOKEN", "unknown")
    assert completions("hubctl session end n") == []
