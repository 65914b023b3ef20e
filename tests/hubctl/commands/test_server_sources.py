"""`hubctl server`: adding by a URL, a snippet or a Registry name, searching, and checking for an Upgrade."""

import pytest

from tests.support.git_host import GitHost
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.hub import SECRET
from tests.support.node import Node
from tests.support.packages import SERVER_ID, package
from tests.support.registry import Registry, remote

pytestmark = pytest.mark.slow


def test_a_url_is_probed_and_a_snippet_comes_from_stdin(hubctl, server, oauth_server):
    assert "signs people in" in hubctl("server", "add", oauth_server.url, "-y").stderr

    line = f'claude mcp add --transport http wiki {server.url} --header "Authorization: Bearer {SECRET}"'
    (added,) = hubctl.json("server", "add", "-y", stdin=line)

    assert (added["id"], added["auth"]["type"]) == ("hub:wiki", "headers")


@needs_sandbox
def test_a_command_is_hosted_with_the_hosts_that_are_given(hubctl):
    (added,) = hubctl.json("server", "add", f"PROBE_TOKEN={SECRET} npx -y probe", "--host", "api.example", "-y")

    assert (added["id"], added["hosted"]["hosts"]) == ("hub:probe", ["api.example:443"])
    assert [each["env"] for each in added["hosted"]["secrets"]] == ["PROBE_TOKEN"]


def test_a_git_host_that_is_down_is_not_added_as_a_server(hubctl, hub, server):
    server.elsewhere = lambda visit: visit.answer(503)

    assert "may be a git repo" in hubctl.refused("server", "add", f"{server.origin}/acme/linear", "-y")
    assert hub.all("servers/") == []


def test_the_registry_is_searched_and_added_from(hubctl, closing, monkeypatch):
    registry = closing(Registry())
    registry.publish("com.acme/wiki", remote("https://{team}.acme.example/mcp"))
    monkeypatch.setenv("HUB_URL", closing(Node(HUB_REGISTRY_URL=registry.origin)).url)

    assert "the owner of acme.com" in hubctl("server", "search", "wiki").stdout
    added = hubctl.json("server", "add", "com.acme/wiki", "--var", "team=web", "-y")

    assert (added["url"], added["publisher"]) == ("https://web.acme.example/mcp", "com.acme")


def test_a_git_source_is_checked_now(hubctl, server, closing):
    repo = closing(GitHost()).repo()
    repo.commit(package(server.url))
    hubctl("server", "add", repo.url, "-y")
    commit = repo.commit(package(server.url, "1.1.0"))

    assert f"available: the default branch ({commit[:7]})" in hubctl("server", "check", SERVER_ID).stdout
