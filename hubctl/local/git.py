"""Asks git about the current folder. If git is missing, the folder counts as outside any work tree."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

MAX_REMOTES = 10
WAIT_SECONDS = 30
# Only the path is kept, so a password in a remote's URL goes nowhere.
_REMOTE = re.compile(r"(?:[\w+]+://[^/]+/|[^/:]+:/?)(?P<name>[\w.~-]+(?:/[\w.-]+)+)/*", re.ASCII)


def remote_repo_names() -> list[str]:
    """Returns each remote's owner/name: origin first, then upstream, since the Hub often does not know a fork."""
    remotes = [line.split()[:2] for line in _git("remote", "-v").stdout.splitlines() if line.strip()]
    remotes.sort(key=lambda remote: (remote[0] != "origin", remote[0] != "upstream"))
    found = (_REMOTE.fullmatch(remote[-1]) for remote in remotes)
    return list(dict.fromkeys(each["name"].removesuffix(".git") for each in found if each))[:MAX_REMOTES]


def work_tree_root() -> Path:
    """Returns the top of the work tree, or else the current folder."""
    return Path(_git("rev-parse", "--show-toplevel").stdout.strip() or Path.cwd())


def may_be_committed(file: Path) -> bool:
    """Whether the file is in a work tree, and not ignored."""
    file = file.resolve()
    return _git("-C", str(file.parent), "check-ignore", "--quiet", str(file)).returncode == 1


def _git(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["git", *arguments]
    try:
        return subprocess.run(  # noqa: S603
            command, capture_output=True, text=True, errors="surrogateescape", timeout=WAIT_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return subprocess.CompletedProcess(command, 127, "")
