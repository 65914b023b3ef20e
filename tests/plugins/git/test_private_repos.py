"""Git credentials, and the GitHub tokens of confined Sessions."""

import json

import pytest

from plugins.git.credentials import covers
from plugins.models import GitCredential
from tests.support.github import GitHub
from tests.support.hub import SECRET
from tests.support.loopback import eventually
from tests.support.marketplace import plugin
from tests.support.team import WORKSPACE
from workspaces.models import Workspace

pytestmark = pytest.mark.slow

NOT_COVERED = "it does not exist or is not covered by this tenant's GitHub App installation"


@pytest.fixture
def github(team, closing):
    def let_in(minted):
        if minted.repos == ["acme/marketplace"]:
            team.repo.ask_for(minted.token)

    team.publish(linear=plugin())
    team.repo.authorization = "nobody's"
    return closing(GitHub(["acme/web", "acme/marketplace", "acme/payroll"], on_mint=let_in))


def add_app(hub, team, github, **fields):
    app = {"app_id": github.app_id, "private_key": github.private_key, "api_url": github.api_url}
    return hub.post("git-credentials/", {"prefix": team.host.origin, "workspaces": ["acme"]} | app | fields)


@pytest.mark.parametrize(
    ("url", "is_covered"),
    [
        ("https://git.example/acme/plugins", True),
        ("https://git.example/acme", True),
        ("https://git.example/acme-evil/plugins", False),
        ("https://git.example/acme/..%2fother/plugins", False),
        ("https://git.example.evil.example/acme/plugins", False),
        ("https://git.example:8443/acme/plugins", False),
    ],
)
def test_a_prefix_ends_at_a_slash(url, is_covered):
    assert covers(GitCredential(prefix="https://git.example/acme"), url) == is_covered


def test_a_token_opens_private_marketplaces_to_the_workspaces_named_and_nothing_else(hub, team):
    team.publish(linear=plugin())
    team.repo.ask_for(SECRET)
    lead = hub.person("lead", "beta", maintainer=True)
    token = {"prefix": f" {team.host.origin}/acme/ ", "token": SECRET, "workspaces": ["beta"]}
    lead.refused("POST", "git-credentials/", token, 403)
    path = f"git-credentials/{hub.post('git-credentials/', token)['id']}/"

    assert "an operator can give the Hub a token" in team.save()["linear"]["problems"][0]
    assert not any("Authorization" in seen.headers for seen in team.host.seen)

    hub.patch(path, {"workspaces": ["acme", "beta"]})

    assert eventually(lambda: team.plugins()["linear"]["state"] == "ready")
    assert hub.settled(hub.post("drafts/", {"git": {"url": team.repo.url}}))["state"] == "refused"
    assert "Authorization" not in team.host.seen[-1].headers
    assert "goes only where it was entered for" in hub.refused("PATCH", path, {"prefix": "https://elsewhere.example"})
    assert SECRET not in json.dumps([hub.get(path), hub.all("changelog/")]) and not hub.has_written(SECRET)


def test_a_confined_session_gets_tokens_for_its_granted_repo_and_to_read_its_plugins(hub, team, github):
    add_app(hub, team, github, session_repos={"acme": ["Acme/Web"]})
    assert team.save()["linear"]["state"] == "ready"
    assert github.minted[0].permissions == {"contents": "read"}
    member = hub.person("dev", scope="sessions")

    agent = member.start_session(repo="acme/web", confined=True)
    given = member.post(agent.path + "github-tokens/")

    minted = {each.token: each for each in github.minted}
    assert [(minted[each["token"]].repos, minted[each["token"]].permissions) for each in given["tokens"]] == [
        (["acme/web"], {"contents": "write", "pull_requests": "write"}),
        (["acme/marketplace"], {"contents": "read"}),
    ]
    assert given["host"] == f"127.0.0.1:{team.host.port}"
    assert not hub.has_written(given["tokens"][0]["token"])
    assert "not confined" in member.refused("POST", member.start_session().path + "github-tokens/", status=409)
    Workspace.objects.get(name="acme").repos.create(name="acme/payroll")
    typed = member.refused("POST", "sessions/", {"repo": "acme/payroll", "confined": True})
    assert typed.startswith("repository access cannot be restricted to acme/payroll: no operator has granted it")


def test_a_plugin_repo_out_of_the_apps_reach_stops_a_confined_start_and_is_named(hub, team, github):
    add_app(hub, team, github, session_repos={"acme": ["acme/*"]})
    outside = f"https://127.0.0.2:{team.host.port}/acme/plugins"
    for url, problem in [
        (f"{team.host.origin}/acme/secret", f"acme/secret: {NOT_COVERED}"),
        (outside, f'"{outside}": a plugin\'s repo must be a 127.0.0.1:{team.host.port} git remote'),
    ]:
        team.save(team.entry(clone_url=url))

        refusal = hub.refused("POST", "sessions/", {"repo": "acme/web", "confined": True})

        assert refusal == f"repository access cannot be restricted to {problem}"
    assert hub.all("sessions/") == []
    hub.patch(WORKSPACE, {"plugins": []})
    assert "needs a Repo" in hub.refused("POST", "sessions/", {"workspace": "acme", "confined": True})


def test_without_an_app_the_only_github_is_github_com(hub, team):
    team.save()

    assert hub.refused("POST", "sessions/", {"workspace": "acme", "confined": True}).endswith(
        "must be a github.com git remote"
    )
