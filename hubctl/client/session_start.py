"""Chooses where a Session starts: on the Repo that a git remote names, or else on a Workspace."""

from __future__ import annotations

from hubctl.client.api import Api
from hubctl.client.lookups import default_workspace
from hubctl.errors import Failure
from hubctl.local.git import remote_repo_names


def choose_repo_or_workspace(api: Api, repo: str, workspace: str) -> dict[str, str]:
    """Returns the `repo` and `workspace` fields for `POST sessions/`."""
    if repo:
        return {"repo": repo} | ({"workspace": workspace} if workspace else {})
    for name in remote_repo_names():
        try:
            found = api.get(f"repos/{name}/")
        except Failure as failure:
            if failure.status not in (400, 404):
                raise
        else:
            if workspace in ("", found["workspace"]):
                return {"repo": found["name"]}
    return {"workspace": workspace or default_workspace(api)}
