"""A Repo's stricter override binds nobody who can get a wider Installation elsewhere, and the pages say so."""

import pytest

from installations.models import Installation
from installations.users.sidesteps import sidesteps_of, sidesteps_on
from tests.support.hub import REPO, SECRET
from tests.support.packages import NO_AUTH
from tests.support.rules import rule
from tests.support.visitor import Visitor
from workspaces.models import Repo

WHOLE_WORKSPACE = {"scope": "workspace", "workspace": "acme", "name": "Wide", "qualifier": "linear"}


@pytest.fixture
def keyless(hub, server):
    hub.stock(server.url, auth=NO_AUTH)
    hub.approve(server.origin)


def differences():
    found = sidesteps_on(Repo.objects.get(name=REPO))
    assert found == sidesteps_of(Installation.objects.get(repos__name=REPO))
    return [difference for each in found for difference in each.differences]


def test_both_pages_say_so_until_the_wider_one_is_limited(hub, server):
    lead, ada = hub.person("lead", maintainer=True), hub.person("ada")
    wider = hub.set_up(server, **WHOLE_WORKSPACE)
    own = hub.install(allowed_tools=["echo"], values={"apiKey": SECRET[::-1]})
    pages = [f"/repos/{Repo.objects.get().pk}/", f"/mcp/{own['path']}"]

    def notices():
        return ["".join(Visitor(ada).open(page).each("#sidesteps")) for page in pages]

    said = "fewer allowed tools and its own key. But any member can start a Session on the Workspace, and get the"
    assert all(said in each and "Ask a maintainer" in each for each in notices())

    visitor = Visitor(lead).open(pages[0]).follow("Limit who may use that one: Wide")
    visitor.press("Save the settings", who="some", user_members=[str(lead.user.pk)])
    assert ada.start_session(workspace="acme").call().error == "not_installed"
    assert all("1 chosen member can" in each and "sidestepped" not in each for each in notices())

    hub.patch(wider["path"], {"users": {}})
    assert notices() == ["", ""]


def test_only_what_is_stricter_counts(hub, keyless):
    hub.person("ada")
    wider, own = hub.install(**WHOLE_WORKSPACE), hub.install()
    hub.wait_until(wider)
    plain = {"allowed_tools": None, "rules": [], "tools_only": False, "users": None}
    on_main = rule("deny", when='args.branch == "main"')

    for of_own, of_wider, expected in [
        ({}, {}, []),
        ({"allowed_tools": ["*"]}, {}, []),
        ({"allowed_tools": ["echo"]}, {}, ["fewer allowed tools"]),
        ({"allowed_tools": ["e*"]}, {"allowed_tools": ["echo"]}, []),
        ({}, {"allowed_tools": ["echo"]}, []),
        ({"tools_only": True}, {}, ["no resources or prompts"]),
        ({"rules": [rule("allow")]}, {}, []),
        ({"rules": [rule("ask", "echo")]}, {}, ["stricter rules"]),
        ({"rules": [rule("ask", "echo")]}, {"rules": [rule("deny")]}, []),
        ({"rules": [rule("ask", "ech*", "!ECHO")]}, {}, ["stricter rules"]),
        ({"rules": [rule("ask", approvers="maintainers")]}, {"rules": [rule("ask")]}, ["stricter rules"]),
        ({"rules": [on_main]}, {"rules": [on_main, rule("ask")]}, []),
        ({"rules": [on_main]}, {"rules": [rule("ask")]}, ["stricter rules"]),
        ({"users": {}}, {"users": {"members": ["ada"]}}, ["fewer people who may use it"]),
        ({"users": {"members": ["ada"]}}, {"users": {"members": ["ada"]}}, []),
    ]:
        hub.patch(own["path"], plain | of_own)
        hub.patch(wider["path"], plain | of_wider)
        assert differences() == expected, (of_own, of_wider)


def test_another_repos_own_installation_is_a_way_round_only_while_it_has_a_repo(hub, keyless):
    hub.post("repos/", {"name": "acme/api", "workspace": "acme"})
    other = hub.install(repos=["acme/api"])
    hub.wait_until(other)
    hub.install(allowed_tools=["echo"])

    assert differences() == ["fewer allowed tools"]
    hub.patch(other["path"], {"repos": []})
    assert differences() == []


def test_one_that_is_turned_off_counts_unless_no_session_of_the_workspace_gets_it(hub, keyless):
    repo, everywhere = Repo.objects.get(), hub.install(scope="global")
    assert sidesteps_on(repo) == []

    hub.post(everywhere["path"] + "inherit/", {"repo": REPO, "on": False})
    [notice] = Visitor(hub.person("lead", maintainer=True)).open(f"/repos/{repo.pk}/").each("#sidesteps")
    assert "Linear is turned off here" in notice and "Ask an operator" in notice

    hub.install(**WHOLE_WORKSPACE)
    assert sidesteps_on(repo) == []
