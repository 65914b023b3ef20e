"""Drafts of hosted servers, read by the real runner from the loopback registry."""

import pytest

from core.jobs import run_here
from formats.manifests.definition import Definition
from packages.models import Draft, Server, StoredLock
from tests.support.hosted.hub import PROBE, PROBE_ID, approve_hosted, hosted_draft, set_up_hosted
from tests.support.hosted.registry import PROBE_JS, shared_registry
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.hosted.unbuilt import made_up_draft
from tests.support.loopback import eventually
from tests.support.packages import package
from tests.support.visitor import Visitor

KEY = "ghp_4f9Xq2LmZ7c1VbN8sT0aRw3YeK6uHd5JpG2o"


@needs_sandbox
@pytest.mark.slow
def test_a_draft_is_locked_keeps_no_credential_and_is_edited_while_the_registry_is_down(hub, monkeypatch):
    draft = hosted_draft(hub, version="", env={"GITHUB_TOKEN": KEY}, args=[f"--api-key={KEY}"])
    server = hub.confirm(draft)

    hosted = server["hosted"]
    assert (server["id"], server["version"], server["digest"]) == (PROBE_ID, "1.0.0", draft["server"]["digest"])
    assert [each["name"] for each in hosted["dependencies"]] == ["probe", "probe-part"]
    assert (hosted["command"], hosted["publisher"], len(hosted["secrets"])) == ("probe", "probe-maker", 2)
    assert "No value was kept" in draft["notes"][0] and not hub.has_written(KEY)

    monkeypatch.setattr(shared_registry(), "is_down", True)
    for version in ("1.0.0", ""):
        edit = hosted_draft(hub, PROBE_ID, **hosted | {"version": version, "hosts": ["api.example"]})
        assert [each["field"] for each in edit["changes"]] == ["hosted.hosts", "digest"]
    assert "stays at its version" in edit["notes"][0]
    relock = hub.settled(hub.post("drafts/", {"hosted": hosted, "server": PROBE_ID, "relock": True}))
    assert relock["state"] == "refused"


@needs_sandbox
@pytest.mark.slow
def test_a_newer_version_is_offered_needs_approval_and_keeps_values_and_pins(hub):
    registry = shared_registry()
    registry.publish_npm("rising")
    secrets = [{"key": "token", "env": "TOKEN"}]
    installation = set_up_hosted(hub, {"token": KEY}, package="rising", secrets=secrets)
    running = hub.start_session()
    with_more_tools = {"index.js": PROBE_JS.replace('["echo", "run"]', '["echo", "run", "erase"]')}
    registry.publish_npm("rising", "1.1.0", with_more_tools, dependencies={"probe-part": "1.0.0"})

    run_here("packages.look_for_upgrades")
    eventually(lambda: hub.get(f"servers/{PROBE_ID}/")["upgrade_available"])
    page = Visitor(hub).open(f"/mcp/servers/{PROBE_ID}/").press("See what changes")
    draft = hub.settled({"id": page.response.url.split("/")[-2]})
    server = hub.confirm(draft)

    assert [(each["name"], each["kind"]) for each in draft["dependency_changes"]] == [
        ("probe-part", "added"),
        ("rising", "new_version"),
    ]
    assert draft["clears"] == [] and [cause["code"] for cause in draft["stops"][0]["causes"]] == ["not_approved"]
    assert server["upgrade_available"] is None
    assert hub.start_session().call(qualifier="probe").error == "not_approved"
    assert running.call(qualifier="probe").error is None

    approve_hosted(hub, server)
    hub.wait_until(installation)
    agent = hub.start_session()
    assert agent.tools(qualifier="probe") == ["echo", "run"]
    assert agent.call("erase", qualifier="probe").error == "tool_drift"


@needs_sandbox
def test_only_a_newer_version_is_offered_by_pypis_own_order(hub):
    registry = shared_registry()
    registry.publish_pypi("dated", "2025.9")
    hub.confirm(made_up_draft(hub, registry="pypi", package="dated", version="2025.9.post1"))
    assert hub.post(f"servers/{PROBE_ID}/check/")["upgrade_available"] is None

    registry.publish_pypi("dated", "2025.10")
    assert hub.post(f"servers/{PROBE_ID}/check/")["upgrade_available"]["ref"] == "2025.10"

    edit = hosted_draft(hub, PROBE_ID, registry="pypi", package="dated", version="2025.9.post1", args=["-v"])
    assert hub.confirm(edit)["upgrade_available"]["ref"] == "2025.10"


def test_a_second_server_with_the_same_id_is_refused_and_neither_kind_becomes_the_other(hub):
    remote = {"displayName": "Wiki", "mcp": {"url": "https://wiki.example/mcp"}}
    hub.confirm(hub.post("drafts/", {"manifest": remote}))
    hub.confirm(made_up_draft(hub))

    assert "There is already" in hosted_draft(hub)["problems"][0]
    assert "can't become a hosted" in hub.refused("POST", "drafts/", {"hosted": PROBE, "server": "hub:wiki"}, 409)
    assert "can't become a remote" in hub.refused("POST", "drafts/", {"manifest": remote, "server": PROBE_ID}, 409)


def test_neither_a_manifest_nor_a_package_can_describe_a_hosted_server(hub):
    hub.confirm(made_up_draft(hub))
    stored = Server.objects.get().revision.manifest
    assert Definition.from_stored(stored).program
    mcp = stored["mcp"] | {"url": "https://wiki.example/mcp"}

    refused = hub.refused("POST", "drafts/", {"manifest": stored | {"mcp": mcp, "displayName": "Other"}})
    uploaded = hub.upload(package(mcp["url"], mcp=mcp))

    assert "mcp.program is not a known field" in refused and "mcp.transport must be" in refused
    assert any("mcp.program is not a known field" in each for each in uploaded["problems"])


@pytest.mark.both_databases
def test_a_lock_lasts_as_long_as_a_draft_or_revision_names_it(hub):
    hub.confirm(made_up_draft(hub))
    hub.confirm(made_up_draft(hub, PROBE_ID, version="2.0.0"))
    made_up_draft(hub, PROBE_ID, version="3.0.0")
    hub.delete(f"drafts/{made_up_draft(hub, PROBE_ID, version='4.0.0')['id']}/")

    run_here("packages.delete_expired_drafts")
    assert sorted(each.lock.packages[0].version for each in StoredLock.objects.all()) == ["1.0.0", "2.0.0", "3.0.0"]

    hub.delete(f"servers/{PROBE_ID}/")
    Draft.objects.all().delete()
    run_here("packages.delete_expired_drafts")
    assert not StoredLock.objects.exists()


@pytest.mark.both_databases
def test_a_search_finds_the_package_and_not_the_digest(hub):
    server = hub.confirm(made_up_draft(hub, package="@acme/orders"))

    assert [each["hosted"]["dependencies"] for each in hub.all("servers/?search=ORDERS")] == [None]
    assert hub.all(f"servers/?search={server['digest'][:6]}") == []
