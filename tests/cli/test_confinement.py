from datetime import UTC, datetime, timedelta

import pytest

from tests.support.marketplace import Executable, write_files

RUN = ["run", "claude", "--repo", "acme/web", "--confined"]
# Neither command reaches the network.
ASKS_GIT = """
import subprocess
def git(*arguments, stdin=""):
    return subprocess.run(["git", *arguments], input=stdin, text=True, capture_output=True).stdout.strip()
def password(repo):
    return git("credential", "fill", stdin=f"url=https://github.com/{repo}\\n").rpartition("password=")[2]
"""


@pytest.fixture
def minutes_left(stand_in):
    """Of each set of tokens in turn."""
    lifetimes = [60]

    def mint(visit):
        number = len(stand_in.asked("github-tokens"))
        expires_at = (datetime.now(UTC) + timedelta(minutes=lifetimes[number - 1])).isoformat()
        kinds = {"write": "acme/web", "read": "acme/Plugins"}
        tokens = [{"repos": [repo], "token": f"{k}-{number}", "expires_at": expires_at} for k, repo in kinds.items()]
        visit.answer(200, {"tokens": tokens, "host": "github.com"})

    stand_in.on["github-tokens"] = mint
    return lifetimes


def test_git_gets_the_minted_tokens_in_place_of_the_members_credentials(terminal, minutes_left):
    terminal.git("init")
    terminal.git("config", "credential.helper", "!f() { echo username=me; echo password=mine; }; f")
    terminal.git("config", "--global", "url.git@github.com:.insteadOf", "https://github.com/")
    urls = ["git@github.com:acme/web.git", "https://github.com/acme/web.git"]
    asks = f"""seen["found"] = [*map(password, ["acme/web.git", "acme/plugins", "acme/other"]),
        *(git("ls-remote", "--get-url", url) for url in {urls})]"""
    mine = {
        "GH_TOKEN": "mine",
        "GITHUB_PERSONAL_ACCESS_TOKEN": "mine",
        "SSH_AUTH_SOCK": "mine",
        "ANY": "ghp_" + "a" * 36,
    }

    given = terminal.launch(*RUN, does=ASKS_GIT + asks, **mine)

    assert given.found == ["write-1", "read-1", "write-1", urls[1], urls[1]]
    assert {name: given.environment[name] for name in mine if name in given.environment} == {"GH_TOKEN": "write-1"}
    assert not terminal.has_written("write-1") and "write-1" not in str(given.arguments)


def test_git_and_gh_get_new_tokens_before_the_old_ones_expire(terminal, stand_in, minutes_left, monkeypatch):
    monkeypatch.setattr("hub.cli.running.upkeep.EVERY_SECONDS", 0.01)
    minutes_left[:] = [10, 60]
    gh = '#!/bin/sh\nread -r hosts < "$GH_CONFIG_DIR/hosts.yml"\necho "${GH_TOKEN:-$hosts}"\n'
    write_files(terminal.bin, {"gh": Executable(gh)})
    asks = """
for _ in range(500):
    if "write-2" in (shown := subprocess.check_output(["gh"], text=True)): break
seen["found"] = [password("acme/web"), json.loads(shown)["github.com"]["oauth_token"]]"""

    given = terminal.launch(*RUN, does=ASKS_GIT + asks)

    assert given.found == ["write-2", "write-2"] and len(stand_in.asked("github-tokens")) == 2


def test_without_tokens_a_confined_agent_does_not_start(terminal, stand_in):
    terminal.install_harnesses()
    stand_in.on["github-tokens"] = lambda visit: visit.answer(400, {"problems": ["The App can't reach it."]})

    assert terminal.refused(*RUN) == "INVALID_ARGUMENT: The App can't reach it.\n"
    assert stand_in.asked("end") and not (terminal.home.parent / "seen.json").exists()
