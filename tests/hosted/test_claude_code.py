"""The real Claude Code, with a mock model, calls a hosted server and then looks for its secret."""

import sys
from pathlib import Path

import pytest

from tests.harnesses import programs
from tests.harnesses.desk import Desk
from tests.harnesses.members import Claude
from tests.harnesses.model import ANSWER, Model
from tests.hosted import notion
from tests.hosted.team import REPO, hub_in
from tests.support.isolation import require_only_loopback, run_isolated
from tests.support.marketplace import write_files
from tests.support.node import HUBCTL

# Its shell's environment, and then Claude Code's own environment and command line.
LOOK = "printenv; cat /proc/$PPID/environ /proc/$PPID/cmdline"
ALLOWED = "--allowedTools=Bash,mcp__notion"


@pytest.mark.timeout(900)
def test_claude_code_calls_notions_server_and_the_token_is_nowhere_on_its_side(tmp_path):
    for harness in ("claude", "codex"):
        programs.installed(harness)
    with notion.NotionApi() as api, hub_in(tmp_path / "data") as team:
        team.host(notion.notion_server("Notion", api), token=notion.TOKEN)

    # With only loopback, Claude Code reaches nothing outside, and the server must start from the cache.
    run_isolated(__name__, tmp_path, str(api.port))


def _call_and_look(root, api_port):
    require_only_loopback()
    with notion.NotionApi(api_port), hub_in(root / "data") as team, Model() as model:
        desk = Desk("claude", root, model, "claude-hosted")
        for program in ("printenv", "cat"):
            (desk.programs / program).symlink_to(f"/usr/bin/{program}")
        write_files(desk.home, Claude().files(model))
        desk.run(HUBCTL, "login", team.url, stdin=team.token).check_returncode()

        calls = [(f"mcp__notion__{notion.TOOL}", {}), ("Bash", {"command": LOOK})]
        run = [HUBCTL, "run", "claude", "--repo", REPO, "--", ALLOWED, "-p", "Go."]
        done, heard = desk.agent("hosted", calls, *run)

    assert done.returncode == 0 and ANSWER in done.stdout, done.stderr
    assert notion.BOT in heard and "Bearer [masked]" in heard
    assert heard.count(f"HOME={desk.home}") >= 2 and ALLOWED in heard
    assert notion.TOKEN not in heard + done.stdout + done.stderr
    files = [path for folder in (desk.home, desk.project) for path in folder.rglob("*") if path.is_file()]
    assert files and not [path for path in files if notion.TOKEN.encode() in path.read_bytes()]


if __name__ == "__main__":
    _call_and_look(Path(sys.argv[1]), int(sys.argv[2]))
