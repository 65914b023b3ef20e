import json
import subprocess
import sys

from tests.support.node import HUBCTL

HEAVY = {"django", "celery", "pydantic", "requests", "rich", "yaml", "tomlkit", "cryptography", "dulwich", "mcp"}


def imported_by(code):
    script = f"import atexit, json, sys\natexit.register(lambda: print(json.dumps(list(sys.modules))))\n{code}"
    printed = subprocess.check_output([sys.executable, "-c", script, "--help"], text=True)
    return {name.partition(".")[0] for name in json.loads(printed.splitlines()[-1])}


def test_help_imports_no_heavy_module():
    assert imported_by("from hub.cli import main; main()") & HEAVY == set()


def test_no_client_module_imports_django():
    every_module = """
import hub.cli, importlib, pkgutil
for module in pkgutil.walk_packages(hub.cli.__path__, "hub.cli."):
    importlib.import_module(module.name)
import packages.archives, packages.folders"""

    assert imported_by(every_module) & {"django", "celery", "requests"} == {"requests"}


def test_the_shell_completes_commands():
    asking = {"_HUBCTL_COMPLETE": "complete_bash", "COMP_WORDS": "hubctl session r", "COMP_CWORD": "2"}

    assert subprocess.check_output([HUBCTL], env=asking, text=True).split() == ["restart"]
