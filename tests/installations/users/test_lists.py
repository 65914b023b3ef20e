"""Who may be named in `users`, who sees that, and what someone outside it is spared."""

import pytest

from core.changes import change
from installations.models import Installation
from tests.console.clients.steps import opened
from tests.support.hub import REPO, SECRET
from tests.support.loopback import eventually
from tests.support.oauth_client import OAuthClient
from tests.support.packages import SERVER_ID
from tests.support.team import Team
from tests.support.visitor import Visitor
from workspaces.models import Workspace
from workspaces.permissions import Role
from workspaces.teams.members import add_member, set_role

NOBODY = {"members": [], "groups": []}


@pytest.fixture
def ada(hub):
    return hub.person("ada")


def test_changes_are_checked_and_logged(hub, server, ada):
    hub.person("eve", "beta")
    hub.post("groups/", {"name": "SRE"})
    path = hub.set_up(server)["path"]

    for users, problem in [
        ({"members": ["eve"]}, "eve is not a member of acme"),
        ({"members": ["nobody"]}, "Nobody here is called nobody"),
        ({"groups": ["none"]}, "no group called none"),
        ({"group": ["SRE"]}, "no such field"),
        ({"members": ["ada"] * 1001}, "at most 1,000"),
        (["ada"], "dictionary"),
    ]:
        assert problem in hub.refused("PATCH", path, {"users": users})
    ada.refused("PATCH", path, {"users": NOBODY}, status=403)
    assert hub.get(path)["users"] is None

    assert hub.patch(path, {"users": {"members": ["ADA"]}})["users"] == {"members": ["ada"], "groups": []}
    assert hub.patch(path, {"name": "Linear"})["users"]["members"] == ["ada"]
    hub.patch(path, {"users": {"groups": ["sre"]}})
    hub.patch(path, {"users": None})
    assert hub.log()[:3] == [
        "let everyone use Linear (before: the group SRE)",
        "changed who may use Linear: added the group SRE; removed ada",
        "limited who may use Linear to ada",
    ]


def test_only_operators_see_whom_a_global_installation_names(hub, server, ada):
    hub.person("eve", "beta")
    hub.post("groups/", {"name": "Layoffs", "members": ["eve"]})
    users = {"members": ["ada", "eve"], "groups": ["Layoffs"]}
    path = hub.set_up(server, scope="global", users=users)["path"]

    assert hub.get(path)["users"] == users and "Layoffs" in str(hub.all("changelog/"))
    assert ada.get(path)["users"] == {"members": ["ada"], "groups": []}
    seen = str(ada.all("changelog/")) + Visitor(ada).open(f"/mcp/{path}").words
    assert "changed who may use Linear" in seen and "Layoffs" not in seen and "eve " not in seen


@pytest.mark.parametrize("at_once", [False, True], ids=["later", "before the job has run"])
def test_someone_who_leaves_and_comes_back_is_no_longer_named(hub, server, ada, at_once):
    path, acme = hub.set_up(server, users={"members": ["ada"]})["path"], Workspace.objects.get()
    leaving = Visitor(hub).open(f"/workspaces/{acme.pk}/members/{ada.user.pk}/remove/")
    assert "Their place among those who may use 1 Installation" in leaving.words

    if at_once:
        with change():
            set_role(acme, ada.user, Role.NOBODY, actor=hub.user)
            add_member(acme, ada.user, Role.MEMBER, actor=hub.user)
    else:
        leaving.press("Remove from the Workspace")
        eventually(lambda: hub.get(path)["users"] == NOBODY)
        hub.patch("workspaces/acme/", {"members": ["ada"]})

    assert hub.get(path)["users"] == NOBODY
    assert ada.start_session().call().error == "not_installed"


def test_an_installation_that_takes_anothers_place_keeps_its_users(hub, server, ada):
    hub.person("eve", "beta")
    wider = hub.set_up(server, scope="global", users={"members": ["ada", "eve"]})
    asked = {"server": SERVER_ID, "workspace": "acme", "repos": [REPO], "values": {"apiKey": SECRET}}

    hub.post("setups/", asked | {"instead_of": wider["id"]})

    assert hub.get(f"installations/{Installation.objects.get(scope='repos').pk}/")["users"]["members"] == ["ada"]


def test_an_outsider_is_offered_none_of_it_and_is_told_why(hub, server, ada):
    installation = hub.set_up(server, users=NOBODY)
    path, agent, visitor = installation["path"], ada.start_session(), Visitor(ada)

    def offered():
        shown = ada.get(path)
        return [
            shown["may_use"],
            bool(shown["tool_count"] or ada.get(f"repos/{REPO}/")["tool_count"]),
            bool(ada.post(agent.path + "launch/")["gateway_servers"]),
            ada.get(f"{path}explain/?repo={REPO}")["allowed"],
            "Linear" in opened(ada, OAuthClient(hub.url)).words,
            "can't sign in yet" not in opened(ada, OAuthClient(hub.url), resource=f"{hub.url}/gateway/linear").words,
            "Only for other people" not in visitor.open(f"/{agent.path}").words,
            "ada is not among them" not in visitor.open(f"/mcp/{path}").words,
        ]

    assert offered() == [False] * 8
    assert not ada.get(agent.path)["restart_needed"]
    hub.patch(path, {"users": {"members": ["ada"]}})
    assert offered() == [True] * 8


def test_a_launch_leaves_out_a_plugins_server_and_says_so(hub, server, closing):
    hub.approve(server.origin, release=["*"])
    team = closing(Team(hub))
    team.publish_linear(server)
    team.save()
    hub.patch(team.installation()["path"], {"users": NOBODY})

    launch = team.launch()

    assert launch["gateway_servers"] == launch["plugins"][0]["gateway_servers"] == []
    [warning] = launch["warnings"]
    assert "goes without its server linear" in warning and "operator is not among them" in warning


def test_an_outsider_connects_nothing_and_is_not_asked_to_but_may_disconnect(hub, oauth_server, ada):
    installation = hub.set_up_oauth(oauth_server, accounts="personal")
    path, bo, lead = installation["path"], hub.person("bo"), hub.person("lead", maintainer=True)
    ada.connect(installation)
    unfinished = bo.authorize(installation)
    assert all("Linear" in Visitor(each).open("/requests/").words for each in (bo, lead))

    hub.patch(path, {"users": NOBODY})

    assert "bo is not among them" in bo.request("GET", unfinished).text
    for person, action in [(ada, "connect/"), (ada, "check/"), (lead, "connect/")]:
        assert "is not among them" in person.refused("POST", path + action, status=403)
    assert not any("Linear" in Visitor(each).open("/requests/").words for each in (bo, lead))
    lead.post(path + "check/")
    ada.post(path + "disconnect/")
    assert not Installation.objects.get().connections.exists()


@pytest.mark.parametrize(
    ("address", "button"),
    [
        ("/mcp/installations/{}/settings/", "Save the settings"),
        ("/admin/installations/installation/{}/change/", "Save"),
    ],
)
def test_forms_set_users_and_never_undo_what_changed_meanwhile(hub, server, ada, address, button):
    group, installation = hub.post("groups/", {"name": "SRE"}), hub.set_up(server)
    path, address = installation["path"], address.format(installation["id"])
    stale = Visitor(hub).open(address)

    Visitor(hub).open(address).press(button, who="some", user_members=[str(ada.user.pk)])
    stale.press(button, name="Renamed")
    assert (hub.get(path)["name"], hub.get(path)["users"]) == ("Renamed", {"members": ["ada"], "groups": []})

    stale = Visitor(hub).open(address)
    hub.patch(path, {"users": {"groups": [group["name"]]}})
    stale.press(button, user_members=[str(ada.user.pk), str(hub.user.pk)])
    assert hub.get(path)["users"] == {"members": ["operator"], "groups": ["SRE"]}

    Visitor(hub).open(address).press(button, who="everyone")
    assert hub.get(path)["users"] is None
