"""Who may do what, through the API."""

import pytest

from tests.support.hub import REPO
from tests.support.packages import SERVER_ID, package

pytestmark = pytest.mark.both_databases

URL = "https://mcp.linear.example/mcp"
SERVER = f"servers/{SERVER_ID}/"
ROLES = ["outsider", "member", "maintainer", "operator"]


@pytest.fixture
def people(hub):
    return {
        "outsider": hub.person("oscar", "other", maintainer=True),
        "member": hub.person("mia"),
        "maintainer": hub.person("max", maintainer=True),
        "operator": hub,
    }


def test_each_action_is_refused_below_its_role_and_done_at_it(hub, people):
    hub.stock(URL)
    ours = hub.install()["path"]
    everyones = hub.install(scope="global", qualifier="shared")["path"]
    endpoint = f"endpoints/{hub.approve('https://unused.example')['id']}/"
    table = {
        "outsider": [("GET", "servers/", None), ("GET", SERVER, None), ("GET", everyones, None)],
        "member": [
            ("GET", "workspaces/acme/", None),
            ("GET", f"repos/{REPO}/", None),
            ("GET", ours, None),
            ("GET", f"changelog/?repo={REPO}", None),
            ("POST", "sessions/", {"repo": REPO}),
            ("POST", "sessions/", {"workspace": "acme"}),
        ],
        "maintainer": [
            ("PATCH", "workspaces/acme/", {"members": ["mia", "max"]}),
            ("POST", "repos/", {"name": "acme/api", "workspace": "acme"}),
            ("POST", "installations/", {"server": SERVER_ID, "name": "Second", "repos": [REPO]}),
            ("PATCH", ours, {"values": {"apiKey": "a-new-value"}}),
            ("POST", ours + "check/", None),
            ("POST", ours + "tools/approve/", {"tools": {}}),
            ("POST", everyones + "inherit/", {"repo": REPO, "on": False}),
            ("DELETE", ours, None),
            ("DELETE", "repos/acme/api/", None),
        ],
        "operator": [
            ("POST", "workspaces/", {"name": "third"}),
            ("DELETE", "workspaces/third/", None),
            ("POST", "invitations/", {"note": "Ada"}),
            ("POST", "installations/", {"server": SERVER_ID, "name": "Third", "scope": "global"}),
            ("PATCH", everyones, {"values": {"apiKey": "a-new-value"}}),
            ("DELETE", everyones, None),
            ("GET", "endpoints/", None),
            ("POST", "endpoints/", {"origin": "https://other.example", "tier": "third-party"}),
            ("PATCH", endpoint, {"workspaces": ["acme"]}),
            ("PATCH", "tiers/third-party/", {"on_drift": "log"}),
            ("DELETE", SERVER, None),
        ],
    }

    for role, actions in table.items():
        for method, path, body in actions:
            for lower in ROLES[: ROLES.index(role)]:
                status = people[lower].request(method, path, body).status_code
                assert status in (403, 404), f"{lower}: {method} {path}: {status}"
            done = people[role].request(method, path, body)
            assert done.ok, f"{role}: {method} {path}: {done.text}"


def test_another_workspace_looks_like_one_that_does_not_exist(hub, people):
    hub.stock(URL)
    installation, session, outsider = hub.install(), hub.start_session(), people["outsider"]

    for path in ["workspaces/acme/", installation["path"], session.path]:
        assert outsider.refused("GET", path, status=404) == outsider.refused("GET", "installations/0/", status=404)
    assert [each["name"] for each in outsider.all("workspaces/")] == ["other"]
    assert outsider.all("repos/") == outsider.all("installations/") == outsider.all("sessions/") == []
    assert [entry["text"] for entry in outsider.all("changelog/")] == [
        f"added Linear ({SERVER_ID}) 1.0.0 from an upload"
    ]


def test_whoever_added_a_server_may_change_it_while_it_is_installed_only_where_they_maintain(hub, people):
    max_, colleague = people["maintainer"], hub.person("moe", maintainer=True)
    max_.add(URL)
    max_.install()

    def may_upgrade(person):
        return person.upload(package(URL, "1.1.0"))["may_confirm"]

    assert may_upgrade(max_) and may_upgrade(hub)
    assert not may_upgrade(colleague)
    assert "whoever added it" in colleague.refused("DELETE", SERVER, status=403)
    for person, place in [
        (people["outsider"], {"scope": "workspace", "workspace": "other"}),
        (hub, {"scope": "global"}),
    ]:
        elsewhere = person.install(**place)
        assert not may_upgrade(max_)
        max_.refused("DELETE", SERVER, status=403)
        person.delete(elsewhere["path"])

    max_.delete(SERVER)
    assert hub.all("servers/") == hub.all("installations/") == []


def test_members_control_their_own_sessions_and_maintainers_everyones(hub, people):
    mias, maxs = people["member"].start_session(), people["maintainer"].start_session()

    people["member"].refused("POST", maxs.path + "end/", status=404)
    assert [each["id"] for each in people["member"].all("sessions/")] == [mias.id]
    assert people["maintainer"].post(mias.path + "end/")["state"] == "ended"
    assert "token" not in people["maintainer"].get(mias.path)


def test_a_session_token_is_no_api_token_nor_the_reverse(hub):
    agent = hub.start_session()

    hub.refused("GET", "servers/", status=401, headers={"Authorization": f"Bearer {agent.token}"})
    assert agent.call(headers={"Authorization": f"Bearer {hub.token}"}).status == 401
