from base64 import b64encode
from datetime import timedelta

import pytest

from hubctl.agent_run import agent
from tests.support.git_host import GitHost
from tests.support.github import GitHub
from tests.support.hub import REPO
from tests.support.marketplace import Executable, plugin, write_files

pytestmark = pytest.mark.slow

RUN = ["run", "claude", "--repo", REPO, "--confined"]
ASKS_GIT = """
import subprocess
def git(*arguments, stdin=""):
    return subprocess.run(["git", *arguments], input=stdin, text=True, capture_output=True).stdout.strip()
def password(url):
    return git("credential", "fill", stdin=f"url={url}\\n").rpartition("password=")[2]
"""


@pytest.fixture
def github(hub, team, closing):
    """Its git host is the team's."""
    made = closing(GitHub([REPO, "acme/marketplace"]))
    app = {"app_id": made.app_id, "private_key": made.private_key, "api_url": made.api_url}
    grant = {"workspaces": ["acme"], "session_repos": {"acme": [REPO]}}
    hub.post("git-credentials/", {"prefix": f"{team.host.origin}/acme"} | app | grant)
    return made


def test_git_gets_the_minted_tokens_in_place_of_the_members_credentials(hubctl, team, github, settings):
    team.has({"p": plugin()})
    origin, web = team.host.origin, team.host.repo(REPO)
    commit = web.commit({"README.md": "Private."})

    def let_in(minted):
        if minted.repos == [REPO]:
            web.authorization = f"Basic {b64encode(f'x-access-token:{minted.token}'.encode()).decode()}"

    github.on_mint = let_in
    hubctl.git("init")
    hubctl.git("config", "credential.helper", "!f() { echo username=me; echo password=mine; }; f")
    hubctl.git("config", "--global", "url.git@127.0.0.1:.insteadOf", f"{origin}/")
    hubctl.git("config", "--global", "http.sslCAInfo", str(settings.HUB_CA_BUNDLE))
    asks = f"""seen["found"] = [password("{web.url}.git"), password("{origin}/acme/Marketplace"),
        git("ls-remote", "--get-url", "git@127.0.0.1:acme/web.git"), git("ls-remote", "{web.url}", "main")]"""
    mine = dict.fromkeys(["GH_TOKEN", "GITHUB_PERSONAL_ACCESS_TOKEN", "SSH_AUTH_SOCK"], "mine")
    mine["ANY"] = "ghp_" + "a" * 36

    given = hubctl.launch(*RUN, does=ASKS_GIT + asks, **mine)

    write, read = github.minted[-2:]
    assert (write.repos, read.repos, read.permissions) == ([REPO], ["acme/marketplace"], {"contents": "read"})
    assert given.found == [write.token, read.token, f"{web.url}.git", f"{commit}\trefs/heads/main"]
    assert {name: given.environment[name] for name in mine if name in given.environment} == {"GH_TOKEN": write.token}
    assert not hubctl.has_written(write.token) and write.token not in str(given.arguments)


@pytest.mark.both_databases
def test_git_and_gh_get_new_tokens_before_the_old_ones_expire(hubctl, team, github, monkeypatch):
    monkeypatch.setattr("hubctl.agent_run.heartbeat.EVERY_SECONDS", 0.05)
    monkeypatch.setattr("hubctl.agent_run.confinement.RENEW_WITH_LEFT", timedelta(hours=2))
    gh = '#!/bin/sh\nread -r hosts < "$GH_CONFIG_DIR/hosts.yml"\necho "${GH_TOKEN:-$hosts}"\n'
    write_files(hubctl.bin, {"gh": Executable(gh)})
    asks = f"""
while os.environ["GH_TOKEN"] in (shown := subprocess.check_output(["gh"], text=True, timeout=20)):
    assert shown.startswith("{{")
hosts = json.loads(shown).values()
seen["found"] = [password("{team.host.origin}/{REPO}"), *(each["oauth_token"] for each in hosts)]"""

    given = hubctl.launch(*RUN, does=ASKS_GIT + asks)

    later = {minted.token for minted in github.minted} - {given.environment["GH_TOKEN"]}
    assert len(given.found) == 2 and set(given.found) <= later


def test_a_plugin_repo_out_of_the_apps_reach_or_outside_github_stops_the_start(hubctl, hub, team, github, closing):
    hubctl.install_harnesses()
    team.has({"p": plugin()})
    spawn = ["spawn", "--repo", REPO, "--confined", "check", "Go."]
    cannot = "INVALID_ARGUMENT: repository access cannot be restricted to"

    github.repos.remove("acme/marketplace")
    assert hubctl.refused(*spawn) == (
        f"{cannot} acme/marketplace: it does not exist or is not covered by this tenant's GitHub App installation\n"
    )

    outside = closing(GitHost()).repo("acme/marketplace")
    hub.patch("workspaces/acme/", {"plugins": [{"name": "p", "clone_url": outside.url}]})
    said = hubctl.refused(*spawn)
    assert said.startswith(f'{cannot} "{outside.url}": ') and said.endswith(" git remote\n")
    assert hub.all("sessions/") == [] and not (hubctl.home.parent / "seen.json").exists()


def test_the_tokens_of_a_session_with_a_lifetime_are_revoked_then_or_when_the_run_ends(
    hubctl, team, github, settings, monkeypatch
):
    trusting = {"HUB_CA_BUNDLE": str(settings.HUB_CA_BUNDLE)}
    hubctl.launch(*RUN, **trusting)
    ended_early = hubctl.launch(*RUN, "--lifetime", "1h", **trusting)
    assert github.revoked == [ended_early.environment["GH_TOKEN"]]

    fetch_launch = agent._fetch_launch
    monkeypatch.setattr(
        agent, "_fetch_launch", lambda *given: fetch_launch(*given).model_copy(update={"seconds_left": 0})
    )
    github.on_revoke = (hubctl.home / "revoked").touch
    waits = "import time\nfor _ in range(400):\n    seen['found'] = (home / 'revoked').exists() or time.sleep(0.05)"
    outlasted = hubctl.launch(*RUN, "--lifetime", "1h", does=waits, **trusting)

    assert outlasted.found and github.revoked[1:] == [outlasted.environment["GH_TOKEN"]]
