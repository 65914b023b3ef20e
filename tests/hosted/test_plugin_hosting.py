"""Each real harness, with a mock model, calls a plugin's `npx` server before and after "Host it"."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.conformance.hubs import new_hub
from tests.harnesses import programs
from tests.harnesses.desk import Desk
from tests.harnesses.members import MEMBERS
from tests.harnesses.model import Model
from tests.support.git_host import GitHost
from tests.support.hosted.registry import shared_registry
from tests.support.isolation import require_only_loopback, run_isolated
from tests.support.marketplace import local, marketplace, plugin, write_files
from tests.support.node import HUBCTL

REPO, OLD, NEW = "acme/web", "old_7c1e9b52d40a86f3", "new_e83f0a6c15d9b247"
KIT = plugin("kit", servers={"db": local("npx", "-y", "probe@1.0.0", API_KEY="${DB_TOKEN}")})
REPORT = "return `has ${process.env.API_KEY.slice(0, 3)} key in ${process.env.HOME}`"


@pytest.mark.timeout(900)
def test_the_tool_keeps_its_name_and_the_secret_leaves_the_harness(tmp_path):
    for harness in MEMBERS:
        programs.installed(harness)
    run_isolated(__name__, tmp_path)


def _before_and_after(root):
    require_only_loopback()
    with new_hub() as (node, api), GitHost() as host, Model() as model:
        repo = host.repo("acme/plugins")
        repo.commit(marketplace({"kit": KIT}))
        api.post("workspaces/", {"name": "acme", "members": ["operator"]})
        api.post("repos/", {"name": REPO, "workspace": "acme"})
        api.post("secrets/", {"workspace": "acme", "name": "DB_TOKEN", "value": OLD})
        entry = {"name": "kit", "clone_url": repo.url}
        api.request("PATCH", "workspaces/acme/", {"plugins": [entry], "secret_mounts": ["DB_TOKEN"]})
        desks = {harness: _desk(harness, root / harness, model, api) for harness in MEMBERS}

        for harness, desk in desks.items():
            heard, held = _call(harness, desk, "local")
            assert f"has old key in {desk.home}" in heard and OLD in held, harness

        hosting = [HUBCTL, "plugin", "host", "kit", "--approve", "--yes"]
        desks["claude"].run(HUBCTL, "login", "--manage", api.url, stdin=api.token).check_returncode()
        desks["claude"].run(*hosting, stdin=NEW).check_returncode()

        for harness, desk in desks.items():
            # The member's own shell still has the old value.
            heard, held = _call(harness, desk, "hosted", DB_TOKEN=OLD)
            assert "has new key in /home/sandbox" in heard, harness
            assert str(desk.home) in held and not [each for each in (OLD, NEW) if each in held + heard], harness
        assert not node.errors


def _desk(harness, root, model, api):
    """Its harness first writes down the environment and the arguments that it was given."""
    root.mkdir()
    desk = Desk(harness, root, model, f"{harness}-host-it")
    (desk.programs / "npx").symlink_to(shutil.which("npx"))
    (program := desk.programs / harness).unlink()
    program.write_text(
        f'#!/bin/sh\n{{ export -p; echo "$@"; }} > "$HOME/held"\nexec {programs.installed(harness)} "$@"\n'
    )
    program.chmod(0o755)
    write_files(desk.home, MEMBERS[harness].files(model) | {".npmrc": f"registry={shared_registry().npm_url}\n"})
    desk.run("git", "init", "--quiet").check_returncode()
    desk.run(HUBCTL, "login", api.url, stdin=api.token).check_returncode()
    return desk


def _call(harness, desk, label, **environment):
    """Returns what the model was sent, and what the harness held. The model calls the tool only by this name."""
    member = MEMBERS[harness]
    run = [HUBCTL, "run", harness, "--repo", REPO, "--", *member.headless, "Go."]
    _, heard = desk.agent(label, [(member.tool("kit", "db", "run"), {"code": REPORT})], *run, **environment)
    return heard, (desk.home / "held").read_text()


if __name__ == "__main__":
    _before_and_after(Path(sys.argv[1]))
