"""Which Installation a qualifier means in each Repo."""

import pytest

from tests.support.hub import REPO
from tests.support.packages import SERVER_ID

pytestmark = pytest.mark.both_databases

URL = "https://mcp.linear.example/mcp"
API, FOREIGN = "acme/api", "other/app"
PLACES = {
    "web": {"scope": "repos", "repos": [REPO]},
    "api": {"scope": "repos", "repos": [API]},
    "acme": {"scope": "workspace", "workspace": "acme"},
    "other": {"scope": "workspace", "workspace": "other"},
    "global": {"scope": "global"},
}


@pytest.fixture(autouse=True)
def _more_repos(hub):
    hub.post("workspaces/", {"name": "other"})
    hub.post("repos/", {"name": API, "workspace": "acme"})
    hub.post("repos/", {"name": FOREIGN, "workspace": "other"})


def given(hub, **place):
    return [each["installation"] for each in hub.start_session(**place).session["servers"]]


def test_a_repo_gets_its_own_else_its_workspaces_else_the_global_one(hub, server):
    hub.set_up(server, **PLACES["global"], values={"apiKey": "for-everyone"})
    hub.install(**PLACES["acme"], values={"apiKey": "for-the-team"})
    hub.install(**PLACES["web"], values={"apiKey": "for-the-repo"})

    for place in [{"repo": REPO}, {"repo": API}, {"workspace": "acme"}, {"repo": FOREIGN}]:
        assert hub.start_session(**place).call().said == "echo ran"

    sent = [call.headers["Authorization"].removeprefix("Bearer for-") for call in server.calls]
    assert sent == ["the-repo", "the-team", "the-team", "everyone"]


def test_two_qualifiers_are_two_accounts_at_one_server(hub, server):
    hub.set_up(server, values={"apiKey": "first-account"})
    second = hub.install(name="Linear (Support)", values={"apiKey": "second-account"})
    agent = hub.start_session()

    agent.call(qualifier=second["qualifier"])
    agent.call()

    assert second["qualifier"] == "linear-support"
    assert [call.headers["Authorization"] for call in server.calls] == ["Bearer second-account", "Bearer first-account"]


def test_turning_an_inherited_one_off_holds_for_that_repo_and_uncovers_no_farther_one(hub):
    hub.stock(URL)
    hub.install(**PLACES["global"])
    teams = hub.install(**PLACES["acme"])
    running = hub.start_session()

    for _ in range(2):
        hub.post(teams["path"] + "inherit/", {"repo": REPO, "on": False})

    assert given(hub, repo=REPO) == [] and given(hub, repo=API) == [teams["id"]]
    assert running.call().error == "not_installed"
    assert hub.log().count(f"turned Linear off for {REPO}") == 1
    hub.refused("POST", teams["path"] + "inherit/", {"repo": FOREIGN, "on": False}, 404)
    hub.post(teams["path"] + "inherit/", {"repo": REPO, "on": True})
    assert given(hub, repo=REPO) == [teams["id"]]


def test_only_the_same_server_at_another_scope_may_share_a_qualifier(hub):
    hub.stock(URL)
    hub.stock(URL, name="look-alike")
    apart = [{"web", "api"}, {"web", "other"}, {"api", "other"}, {"acme", "other"}]

    for first in PLACES:
        holder = hub.install(**PLACES[first])
        for second in PLACES:
            for server_id in [SERVER_ID, "look-alike"]:
                reply = hub.request("POST", "installations/", {"server": server_id, "name": "Linear"} | PLACES[second])
                may = {first, second} in apart or (server_id == SERVER_ID and first != second)
                assert reply.status_code == (201 if may else 409), (first, second, server_id)
                if may:
                    hub.delete(f"installations/{reply.json()['id']}/")
        hub.delete(holder["path"])


def test_a_change_cannot_bring_a_clash_about(hub):
    hub.stock(URL)
    hub.stock(URL, name="look-alike")
    hub.install()
    elsewhere = hub.install(server="look-alike", **PLACES["api"])
    beside = hub.install(server="look-alike", name="Beside")

    for path, change in [
        (elsewhere["path"], {"repos": [API, REPO]}),
        (elsewhere["path"], {"scope": "workspace"}),
        (beside["path"], {"qualifier": "linear"}),
    ]:
        assert "The qualifier linear is taken" in hub.refused("PATCH", path, change, 409)
    assert hub.get(elsewhere["path"])["repos"] == [API]


def test_a_place_that_is_missing_or_contradicts_itself_is_refused(hub):
    hub.stock(URL)
    for fields, words in [
        ({}, "repos is missing"),
        ({"scope": "workspace"}, "workspace is missing"),
        ({"scope": "team"}, "scope must be one of"),
        ({"repos": [REPO, FOREIGN]}, "in its one Workspace"),
        ({"repos": [REPO], "workspace": "other"}, "in its one Workspace"),
        ({"scope": "global", "repos": [REPO]}, "names no Repos"),
        ({"scope": "global", "workspace": "acme"}, "names no Workspace"),
        ({"repos": [REPO], "qualifier": "Linear"}, "Give a qualifier"),
        ({"repos": [REPO], "qualifier": "q" * 65}, "Give a qualifier"),
        ({"repos": [REPO], "name": "知識"}, "Give a qualifier"),
    ]:
        assert words in hub.refused("POST", "installations/", {"server": SERVER_ID} | fields), fields
    assert hub.all("installations/") == []


def test_an_installation_keeps_its_workspace_server_and_qualifier(hub):
    hub.stock(URL)
    path = hub.install()["path"]

    assert "stays in its Workspace" in hub.refused("PATCH", path, PLACES["other"])
    assert "stays in its Workspace" in hub.refused("PATCH", path, {"scope": "global"})
    assert "server can't change" in hub.refused("PATCH", path, {"server": "another"})
    assert hub.patch(path, {"name": "Tracker"})["qualifier"] == "linear"
    shown = hub.get(path)
    assert hub.patch(path, shown) == shown


def test_both_the_repos_that_gain_and_those_that_lose_it_log_that(hub):
    hub.stock(URL)

    hub.patch(hub.install()["path"], {"repos": [API]})

    assert hub.log(REPO)[0] == hub.log(API)[0] == f"set Linear to be on for {API}"
    assert hub.log(REPO)[1] == f"installed Linear 1.0.0 as Linear (linear), on for {REPO}"
