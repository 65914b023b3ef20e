"""A member's request to install a server, through the API."""

import pytest
from django.utils import timezone

from inbox.server_approvals import servers_awaiting_approval
from installations.models import Setup
from installations.policy.approval_problems import proposed_tier
from tests.support.hub import REPO, SECRET
from tests.support.loopback import eventually
from tests.support.packages import SERVER_ID

pytestmark = pytest.mark.both_databases

WANTED = {"server": SERVER_ID, "workspace": "acme", "repos": [REPO]}


@pytest.fixture
def ada(hub, server):
    hub.stock(server.url)
    hub.approve(server.origin)
    return hub.person("ada")


@pytest.fixture
def lead(hub):
    return hub.person("lead", maintainer=True)


def ask(person, **fields):
    return f"setups/{person.post('setups/', WANTED | fields)['id']}/"


def test_a_maintainer_grants_it_with_the_key_and_may_change_the_choices(hub, ada, lead):
    path = ask(ada, repos=[REPO, "acme/new"], qualifier="issues", note="For triage")
    assert [each["note"] for each in lead.all("setups/?state=requested")] == ["For triage"]
    assert not hub.all("installations/") and len(hub.all("repos/")) == 1
    ada.refused("POST", f"{path}grant/", {}, status=403)

    granted = lead.post(f"{path}grant/", {"values": {"apiKey": SECRET}, "name": "Issues"})

    installation = hub.get(f"installations/{granted['installation']}/")
    assert [installation[each] for each in ("name", "qualifier", "repos")] == ["Issues", "issues", ["acme/new", REPO]]
    assert eventually(lambda: (now := ada.get(path))["works"] and now)["summary"] == "lead granted it. It works."
    assert "granted the request of ada for Linear" in [entry["text"] for entry in ada.all("changelog/")]
    lead.refused("POST", f"{path}grant/", {}, status=409)


def test_an_installation_meets_a_request_only_with_its_preset_and_for_its_member(hub, ada):
    installation = hub.install(preset="ask")
    assert "already on" in ada.refused("POST", "setups/", WANTED | {"preset": "ask"}, status=409)
    path = ask(ada, preset="read-only")

    hub.patch(installation["path"], {"preset": "read-only", "users": {"members": []}})
    assert ada.get(path)["state"] == "requested"

    hub.patch(installation["path"], {"users": {"members": ["ada"]}})
    assert ada.get(path)["state"] == "met"


def test_a_server_that_has_changed_since_is_granted_only_by_naming_its_revision(hub, server, ada, lead):
    path = ask(ada)
    hub.stock(f"{server.url}/other", "2.0.0")

    assert "/mcp/other" in lead.refused("POST", f"{path}grant/", {"values": {"apiKey": SECRET}}, status=409)

    shown = lead.get(path)
    assert any("/mcp/other" in each for each in shown["server_changes"])
    assert lead.post(f"{path}grant/", {"revision": shown["revision"]})["state"] == "installed"


def test_an_endpoint_that_is_for_other_workspaces_is_no_approval(hub, ada, lead):
    hub.person("bo", "beta")
    hub.patch(f"endpoints/{hub.all('endpoints/')[0]['id']}/", {"workspaces": ["beta"]})

    assert "and for an operator's approval" in ada.get(ask(ada))["summary"]
    assert lead.post("setups/", WANTED)["is_request"]


def test_the_inbox_judges_a_server_that_is_asked_for_before_newer_ones(hub, server, ada, monkeypatch):
    hub.patch(f"endpoints/{hub.all('endpoints/')[0]['id']}/", {"release": []})
    hub.stock(server.url, name="@acme/newer")
    monkeypatch.setattr("inbox.server_approvals.MAX_JUDGED", 1)
    assert [each.pk for each in servers_awaiting_approval()] == ["@acme/newer"]

    ask(ada)

    assert [each.pk for each in servers_awaiting_approval()] == [SERVER_ID]


def test_whoever_asked_learns_what_became_of_it_and_it_leaves_the_maintainers_list(hub, ada, lead):
    ends = {
        "lead declined it: Use the other one": lambda path: lead.post(
            f"{path}decline/", {"reason": "Use the other one"}
        ),
        "ada withdrew it.": lambda path: ada.post(f"{path}decline/"),
        "Nobody answered it in time": lambda _: Setup.objects.update(expires_at=timezone.now()),
        "It was met another way: lead turned on Linear": lambda _: lead.install(scope="workspace", workspace="acme"),
    }
    for words, end in ends.items():
        end(path := ask(ada))
        assert words in ada.get(path)["summary"]
        assert lead.all("setups/?state=requested") == []

    lead.delete(f"installations/{ada.get(path)['installation']}/")
    assert ada.get(path)["state"] == "removed"
    hub.delete(f"servers/{SERVER_ID}/")
    assert ada.get(path)["state"] == "server_deleted"


def test_it_is_met_only_by_an_installation_on_every_repo_that_it_names(hub, ada, lead):
    lead.post("repos/", {"name": "acme/api", "workspace": "acme"})
    path = ask(ada, repos=[REPO, "Acme/API"])

    installation = lead.install()
    assert ada.get(path)["state"] == "requested"

    lead.patch(installation["path"], {"repos": [REPO, "acme/api"]})
    assert ada.get(path)["state"] == "met"
    assert "is already on for acme/web" in ada.refused("POST", "setups/", WANTED, status=409)


@pytest.mark.parametrize(
    ("fields", "words", "status"),
    [
        ({"values": {"apiKey": SECRET}}, "holds no credential", 400),
        ({"headers": {"Authorization": f"Bearer {SECRET}"}}, "Authorization", 400),
        ({"repos": []}, "Ask for 1 to 100 Repos", 400),
        ({"repos": ["web"]}, "owner/name", 400),
        ({"scope": "global", "repos": [], "workspace": None}, "Only an operator", 403),
        ({"workspace": "beta"}, "no Workspace called beta", 404),
        ({"workspace": None}, "workspace is missing", 400),
        ({"accounts": "mine"}, "personal", 400),
        ({"note": "x" * 501}, "500 characters", 400),
    ],
)
def test_a_request_that_could_not_be_granted_is_refused_at_once(hub, ada, fields, words, status):
    hub.person("bo", "beta")

    assert words in ada.refused("POST", "setups/", WANTED | fields, status=status)
    assert not Setup.objects.exists()


def test_only_the_asker_and_the_maintainers_see_it_and_it_lapses_when_the_asker_leaves(hub, ada, lead):
    path = ask(ada)
    assert "already asked" in ada.refused("POST", "setups/", WANTED, status=409)
    for other in (hub.person("cy"), hub.person("bo", "beta", maintainer=True)):
        other.refused("GET", path, status=404)
        other.refused("POST", f"{path}decline/", {}, status=404)

    hub.patch("workspaces/acme/", {"members": ["lead"], "maintainers": ["lead"]})

    assert lead.all("setups/?state=requested") == []
    assert lead.get(path)["summary"] == "It lapsed when ada lost access to acme."
    lead.refused("POST", f"{path}grant/", {}, status=409)
    ada.refused("GET", path, status=404)


def test_the_tier_is_proposed_from_the_address_as_it_is_written():
    private = ["127.0.0.1:8765", "localhost", "[::1]", "10.2.3.4", "100.64.0.7", "wiki", "mcp.corp.internal"]
    public = ["mcp.linear.example", "internal.example", "8.8.8.8", "localhost.example"]

    assert {proposed_tier(f"https://{host}") for host in private} == {"first-party"}
    assert {proposed_tier(f"https://{host}") for host in public} == {"third-party"}
