"""What an Upgrade clears, and what it logs."""

import pytest

from installations.models import Connection, OAuthClient, Value
from tests.support.hub import REPO
from tests.support.packages import API_KEY, NO_AUTH, OAUTH, SERVER_ID, header_secrets, manifest, package

pytestmark = pytest.mark.both_databases

URL = "https://mcp.linear.example/mcp"
TEAM = {"key": "team", "title": "Team id", "header": "X-Team"}
BOTH = header_secrets(API_KEY, TEAM)
VALUES = {"apiKey": "the-key", "team": "the-team"}
ALL = ["API key", "Team id"]

UPGRADES = {
    "another scheme": ("http://mcp.linear.example/mcp", BOTH, ALL),
    "another host": ("https://api.linear.example/mcp", BOTH, ALL),
    "another port": ("https://mcp.linear.example:8443/mcp", BOTH, ALL),
    "the other scheme's default port": ("https://mcp.linear.example:80/mcp", BOTH, ALL),
    "a last dot": ("https://mcp.linear.example./mcp", BOTH, ALL),
    "another path and query": ("https://mcp.linear.example/v2?x=1", BOTH, []),
    "capitals and the default port": ("HTTPS://MCP.Linear.Example:443/mcp", BOTH, []),
    "wide letters": ("https://ｍｃｐ.linear.example/mcp", BOTH, []),
    "a dropped secret": (URL, header_secrets(API_KEY), ["Team id"]),
    "another key": (URL, header_secrets(API_KEY | {"key": "apikey"}, TEAM), ["API key"]),
    "another header": (URL, header_secrets(API_KEY | {"header": "X-Key"}, TEAM), ["API key"]),
    "swapped headers": (URL, header_secrets(API_KEY | {"header": "X-Team"}, TEAM | {"header": "Authorization"}), ALL),
    "a header's case": (URL, header_secrets(API_KEY | {"header": "AUTHORIZATION"}, TEAM), []),
    "title, template and order": (URL, header_secrets(TEAM, API_KEY | {"title": "Token", "template": "{value}"}), []),
    "no auth": (URL, NO_AUTH, ALL),
    "OAuth": (URL, OAUTH, ALL),
}


@pytest.mark.parametrize(("url", "auth", "cleared"), UPGRADES.values(), ids=UPGRADES)
def test_what_is_previewed_is_cleared_and_logged(hub, url, auth, cleared):
    hub.stock(URL, auth=BOTH)
    installation = hub.install(name="Tracker", values=VALUES)
    log = hub.log()

    draft = hub.upload(package(url, "2.0.0", auth=auth))
    assert [(each["installation"], each["titles"]) for each in draft["clears"]] == (
        [(installation["id"], cleared)] if cleared else []
    )
    assert Value.objects.count() == 2 and hub.log() == log

    hub.confirm(draft)
    kept = [secret["key"] for secret in (API_KEY, TEAM) if secret["title"] not in cleared]
    assert sorted(Value.objects.values_list("key", flat=True)) == kept
    assert hub.log() == [
        *([f"cleared {', '.join(cleared)} of Tracker"] if cleared else []),
        "upgraded Linear, the MCP server of Tracker, to 2.0.0",
        *log,
    ]


def test_each_repo_with_an_installation_logs_it_and_cleared_only_where_there_were_values(hub):
    hub.stock(URL, auth=BOTH)
    oscar = hub.person("oscar", "other", maintainer=True)
    for name in ["acme/api", "acme/off"]:
        hub.post("repos/", {"name": name, "workspace": "acme"})
    for name in ["other/app", "other/without"]:
        oscar.post("repos/", {"name": name, "workspace": "other"})
    teams = hub.install(name="Ours", scope="workspace", workspace="acme", values={"team": "the-team"})
    hub.post(teams["path"] + "inherit/", {"repo": "acme/off", "on": False})
    oscar.install(name="Empty", repos=["other/app"])

    hub.add("https://moved.example/mcp", "2.0.0", auth=BOTH)

    ours = ["cleared Team id of Ours", "upgraded Linear, the MCP server of Ours, to 2.0.0"]
    assert hub.log(REPO)[:2] == hub.log("acme/api")[:2] == ours
    assert oscar.log("other/app")[0] == "upgraded Linear, the MCP server of Empty, to 2.0.0"
    assert not any("upgraded" in text for text in hub.log("acme/off") + hub.log("other/without"))
    assert hub.all(f"changelog/?repo={REPO}")[0]["actor"] == "operator"


@pytest.mark.parametrize(
    ("change", "is_cleared"),
    [
        ({"auth": OAUTH | {"scopes": ["read"]}}, False),
        ({"auth": OAUTH, "mcp": {"url": "https://moved.example/mcp"}}, True),
        ({"auth": NO_AUTH}, True),
    ],
    ids=["other scopes", "another origin", "another type"],
)
def test_tokens_and_client_go_with_the_origin_or_the_auth_type(hub, oauth_server, change, is_cleared):
    installation = hub.set_up_oauth(oauth_server)
    hub.connect(installation)
    agent = hub.start_session()
    assert agent.call().said == "echo ran"

    draft = hub.upload(package(oauth_server.url, "2.0.0", **change))
    hub.confirm(draft)

    assert [each["titles"] for each in draft["clears"]] == [["OAuth account", "OAuth client"]] * is_cleared
    assert ("cleared OAuth account, OAuth client of Linear" in hub.log()) == is_cleared
    assert Connection.objects.exists() == OAuthClient.objects.exists() == (not is_cleared)
    assert agent.call().error == ("restart_needed" if is_cleared else None)


def test_editing_a_hub_only_server_follows_the_same_rules(hub):
    hub.confirm(hub.post("drafts/", {"manifest": manifest(URL)}))
    installation = hub.install(server="hub:linear", values={"apiKey": "the-key"})

    edit = manifest("https://moved.example/mcp", displayName="Tracker")
    draft = hub.post("drafts/", {"manifest": edit, "server": "hub:linear"})

    assert (draft["upgrades"], draft["clears"][0]["titles"]) == ("hub:linear", ["API key"])
    assert hub.confirm(draft)["id"] == "hub:linear"
    assert hub.get(installation["path"])["keys_with_values"] == []
    assert hub.log()[:2] == ["cleared API key of Linear", "upgraded Tracker, the MCP server of Linear, to revision 2"]


def test_going_back_is_an_upgrade_that_restores_no_value(hub):
    hub.stock(URL)
    path = hub.install(values={"apiKey": "for-the-first"})["path"]
    hub.stock("https://moved.example/mcp", "2.0.0")
    hub.patch(path, {"values": {"apiKey": "for-the-second"}})

    draft = hub.post("drafts/", {"server": SERVER_ID, "revision": 1})
    assert draft["warnings"] == ["Version 1.0.0 is lower than the current 2.0.0."]
    assert draft["clears"][0]["titles"] == draft["newly_needed"] == ["API key"]

    assert hub.confirm(draft)["url"] == URL
    assert not Value.objects.exists()
    history = hub.all(f"servers/{SERVER_ID}/revisions/")
    assert [(each["revision"], each["pin"]) for each in history] == [(3, "1.0.0"), (2, "2.0.0"), (1, "1.0.0")]
    assert "has no Revision 9" in hub.refused("POST", "drafts/", {"server": SERVER_ID, "revision": 9}, 404)
