"""Finds Node, npm and Python, wherever they are installed, and the folders that each needs."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

_ASK_NODE = ["-p", "JSON.stringify([process.execPath, process.versions.node, []])"]
# A virtual environment's Python answers with the installation that it was made from.
_ASK_PYTHON = [
    "-Ic",
    "import json, site, sys; print(json.dumps([sys._base_executable, '%d.%d.%d' % sys.version_info[:3],"
    " site.getsitepackages([sys.base_prefix, sys.base_exec_prefix])]))",
]
_SECONDS_TO_ANSWER = 30


@dataclass(frozen=True)
class Runtime:
    # The same inside the sandbox and outside.
    path: str = ""
    version: str = ""
    # Why it can't be used, and what to do.
    problem: str = ""
    needs: tuple[Path, ...] = ()
    # Packages that were installed into it, which may include the Hub.
    site_packages: tuple[Path, ...] = ()


def find_node(setting: str) -> Runtime:
    return _ask(setting or "node", _ASK_NODE, "Node", "HUB_RUNNER_NODE")


def find_python(setting: str) -> Runtime:
    return _ask(setting or sys.executable, _ASK_PYTHON, "Python", "HUB_RUNNER_PYTHON")


def find_npm(node: Runtime) -> str:
    """The path of npm's script, preferably the one that came with this Node. Empty if there is none."""
    if node.problem:
        return ""
    prefix = Path(node.path).parent.parent
    places = [prefix / "lib/node_modules/npm/bin/npm-cli.js", prefix / "bin/npm", Path(shutil.which("npm") or "/")]
    scripts = (each.resolve() for each in places)
    return next((str(each) for each in scripts if each.name == "npm-cli.js" and each.is_file()), "")


def _ask(program: str, question: list[str], name: str, setting: str) -> Runtime:
    """The program is asked where it is, because what is on the PATH may be a version manager's script."""
    advice = f"Install {name} on the runner's machine or name it in {setting}, and restart the runner."
    try:
        answer = subprocess.run(  # noqa: S603
            [program, *question], stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=_SECONDS_TO_ANSWER
        )
        executable, version, site_packages = json.loads(answer.stdout.splitlines()[-1])
    except FileNotFoundError:
        return Runtime(problem=f"The runner can't find {name}. {advice}")
    except (OSError, subprocess.SubprocessError, ValueError, TypeError, IndexError):
        return Runtime(problem=f"The runner's {name} does not work. {advice}")
    path = Path(executable).resolve()
    return Runtime(str(path), version, needs=_needs(path), site_packages=tuple(map(Path, site_packages)))


def _needs(program: Path) -> tuple[Path, ...]:
    """Never the whole prefix, which may be /usr/local or somebody's home."""
    prefix = program.parent.parent
    needs = [program, prefix / "lib", prefix / "lib64", prefix / "share/zoneinfo"]
    # Nix and Homebrew keep each library that a program links in a prefix of its own.
    for parent in program.parents:
        if parent == Path("/nix/store"):
            needs.append(parent)
        elif parent.name == "Cellar":
            needs += [parent, parent.with_name("opt"), parent.with_name("lib")]
    return tuple(each for each in needs if each.exists())
