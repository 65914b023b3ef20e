"""Where a Session starts: on the Repo that a git remote names, or else on a Workspace."""

from __future__ import annotations

import re
import subprocess

from hub.cli.client.api import Api
from hub.cli.client.lookups import only_workspace
from hub.cli.errors import Failure

MAX_REMOTES = 10
# Only the path is kept, so a password in a remote's URL goes nowhere.
_REMOTE = re.compile(r"(?:[\w+]+://[^/]+/|[^/:]+:/?)(?P<name>[\w.~-]+(?:/[\w.-]+)+)/*", re.ASCII)


def place(api: Api, repo: str, workspace: str) -> dict[str, str]:
    """As the API takes it."""
    if repo:
        return {"repo": repo} | ({"workspace": workspace} if workspace else {})
    for name in remote_names():
        try:
            found = api.get(f"repos/{name}/")
        except Failure as failure:
            if failure.status not in (400, 404):
                raise
        else:
            if workspace in ("", found["workspace"]):
                return {"repo": found["name"]}
    return {"workspace": workspace or only_workspace(api)}


def remote_names() -> list[str]:
    """origin's first. A fork's is often unknown to the Hub, where upstream's is known."""
    try:
        listed = subprocess.run(["git", "remote", "-v"], capture_output=True, timeout=30, check=False)  # noqa: S607
    except (OSError, subprocess.TimeoutExpired):
        return []
    remotes = [line.split()[:2] for line in listed.stdout.decode(errors="replace").splitlines() if line.strip()]
    remotes.sort(key=lambda remote: (remote[0] != "origin", remote[0] != "upstream"))
    found = (_REMOTE.fullmatch(remote[-1]) for remote in remotes)
    return list(dict.fromkeys(each["name"].removesuffix(".git") for each in found if each))[:MAX_REMOTES]
