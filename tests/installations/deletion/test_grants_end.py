"""Deleting anything takes away the grants that name it, so that they don't serve the next thing of that name."""

import pytest

from installations.models import OAuthOverride
from packages.models import Server
from plugins.models import GitCredential
from policy.models import Endpoint, Tier
from tests.support.hub import REPO, SECRET
from tests.support.packages import SERVER_ID
from tests.support.visitor import Visitor
from workspaces.deletion.grants import NameInPatterns
from workspaces.models import Workspace

pytestmark = pytest.mark.both_databases

OWN = f"server:{SERVER_ID}"
URL = "https://mcp.linear.example/mcp"


def released(origin):
    return Endpoint.objects.get(origin=origin).release


@pytest.mark.parametrize(
    ("name", "naming", "broad"),
    [
        (
            NameInPatterns("server:a", "#"),
            ["server:a#key", "server:a#*", "server:a*", "server:a*#key", "=server:a#key"],
            ["*", "server:*", "server:*#key", "server:ab#key", "server:A#key", "server:a*-eu#*", "!server:a#key"],
        ),
        (
            NameInPatterns("secret:acme", "/"),
            ["secret:acme/*", "secret:acme/KEY", "secret:acme*"],
            ["secret:acme2/*", "secret:a*"],
        ),
        (
            NameInPatterns("secret:acme/KEY"),
            ["secret:acme/KEY", "secret:acme/KEY*"],
            ["secret:acme/*", "secret:acme/KEY*_2"],
        ),
    ],
)
def test_which_patterns_name_a_thing(name, naming, broad):
    assert list(filter(name.is_named_by, [*naming, *broad])) == naming


def test_a_deleted_servers_rules_leave_every_endpoint_and_tier_and_do_not_serve_the_next_of_its_name(hub, server):
    hub.set_up(server, endpoint={"release": [f"{OWN}#apiKey", "server:other#*"]})
    hub.approve("https://former.example", release=[f"{OWN}#*", f"!{OWN}#team"])
    hub.patch("tiers/first-party/", {"release": [f"{OWN}#oauth", "server:*"]})
    OAuthOverride.objects.create(server_id=SERVER_ID, origin=server.origin, omit_resource=True)
    asking = Visitor(hub).open(f"/mcp/servers/{SERVER_ID}/delete/")
    listed = [line for line in asking.each("main li") if line.startswith(("The release rule", "The OAuth override"))]

    asking.press("Delete the server")

    assert (released(server.origin), released("https://former.example")) == (["server:other#*"], [])
    assert Tier.objects.get(pk="first-party").release == ["server:*"]
    logged = [entry["text"] for entry in hub.all("changelog/") if entry["text"].startswith("took away")]
    assert len(listed) == 4 and set(logged) == {f"took away t{line[1:]}" for line in listed}
    hub.stock(server.url)
    hub.wait_until(hub.install(values={"apiKey": SECRET}), "needs_approval")
    assert hub.start_session().call().error == "not_released"


def test_a_rule_that_also_covers_a_longer_name_goes_on_serving_that_one_alone(hub):
    hub.stock(URL)
    Server.objects.create(id=f"{SERVER_ID}-eu", source_kind="upload")
    hub.approve("https://mcp.linear.example", release=[f"{OWN}*"])

    hub.delete(f"servers/{SERVER_ID}/")

    assert released("https://mcp.linear.example") == [f"{OWN}-eu*"]


def test_a_deleted_workspace_takes_the_rules_for_its_secrets_and_plugins(hub):
    hub.post("workspaces/", {"name": "acm"})
    staying = ["secret:acme/*", "secret:*/KEY", "server:plugin:*"]
    rules = ["secret:acm/*", "server:plugin:acm/tools/*", "secret:acm*", *staying]
    hub.approve("https://tools.example", release=rules, workspaces=["acm", "acme"])
    hub.patch("tiers/local/", {"release": ["secret:acm/KEY"]})

    hub.delete("workspaces/acm/")

    assert released("https://tools.example") == ["secret:acme*", *staying]
    assert Tier.objects.get(pk="local").release == []
    logged = [entry["text"] for entry in hub.all("changelog/")]
    assert "took away the place of acm at the Endpoint https://tools.example" in logged


def test_a_deleted_secret_and_a_removed_plugin_take_their_rules(hub):
    Workspace.objects.get().plugins.create(name="tools", position=0, clone_url="https://git.example/acme/tools")
    hub.post("secrets/", {"workspace": "acme", "name": "KEY", "value": SECRET})
    staying = ["secret:acme/*", "server:plugin:acme/tools-2/*"]
    hub.approve("https://tools.example", release=["secret:acme/KEY", "server:plugin:acme/tools/*", *staying])

    hub.delete("secrets/acme/KEY/")
    hub.patch("workspaces/acme/", {"plugins": []})

    assert released("https://tools.example") == staying


def test_a_removed_repo_leaves_its_workspaces_git_grant(hub):
    app = GitCredential.objects.create(prefix="https://github.com/acme", app_id="1", sealed=b"")
    grant = app.grants.create(workspace=Workspace.objects.get(), session_repos=[REPO, "acme/api", "acme/docs-*"])
    assert any(f"write to {REPO}" in line for line in hub.get(f"deletion-previews/repos/{REPO}/")["destroyed"])

    hub.delete(f"repos/{REPO}/")

    grant.refresh_from_db()
    assert grant.session_repos == ["acme/api", "acme/docs-*"]


def test_a_draft_for_a_deleted_server_does_not_change_the_next_of_its_name(hub):
    hub.stock(URL)
    draft = hub.post("drafts/", {"server": SERVER_ID, "revision": 1})
    hub.delete(f"servers/{SERVER_ID}/")
    hub.stock("https://new.example/mcp", "2.0.0")

    assert hub.get(f"drafts/{draft['id']}/")["problems"] == [f"{SERVER_ID} has been deleted."]
    hub.refused("POST", f"drafts/{draft['id']}/confirm/")
