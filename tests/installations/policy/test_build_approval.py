"""Approving a hosted server's build, through the API. Nothing here has all its values, so nothing runs."""

import pytest

from policy.models import Endpoint
from tests.support.hosted.unbuilt import add_unbuilt

APPROVE = "servers/hub:orders/approve/"


@pytest.fixture
def orders(hub):
    return add_unbuilt(hub.user)


def approve(hub, server, *release):
    endpoint = hub.post(APPROVE, {"digest": server.definition.program.digest, "release": release})
    return endpoint | {"path": f"endpoints/{endpoint['id']}/"}


def log(hub):
    return [entry["text"] for entry in hub.all("changelog/")]


def test_an_installation_waits_for_the_build_and_for_each_release(hub, orders):
    installation, digest = hub.install(server=orders.pk), orders.definition.program.digest
    assert installation["state"] == "needs_approval"
    assert (
        installation["problems"][0]
        == f"No Endpoint covers hub:orders (build {digest[:12]}): an operator must approve it."
    )

    endpoint = approve(hub, orders, "dsn")

    assert (endpoint["server"], endpoint["digest"], endpoint["tier"]) == ("hub:orders", digest, "hosted")
    assert "no release rule for server:hub:orders#token" in hub.get(installation["path"])["problems"][0]
    assert hub.all("servers/?awaiting_approval=true")
    assert any("runs orders-mcp 1.0.0 from npm" in line and "db.internal:5432" in line for line in log(hub))

    assert approve(hub, orders, "token")["release"] == ["server:hub:orders#dsn", "server:hub:orders#token"]
    assert hub.get(installation["path"])["state"] == "needs_value"
    assert not hub.all("servers/?awaiting_approval=true")

    hub.delete(endpoint["path"])
    assert hub.get(installation["path"])["state"] == "needs_approval"


def test_a_refused_approval_changes_nothing(hub, orders, server):
    seen = {"digest": orders.definition.program.digest}
    hub.stock(server.url)
    lead, before = hub.person("lead", maintainer=True), log(hub)

    lead.refused("POST", APPROVE, seen, 403)
    assert "keys are: dsn, token" in hub.refused("POST", APPROVE, seen | {"release": ["dsn", "*"]})
    assert "no such field" in hub.refused("POST", APPROVE, seen | {"releases": ["dsn"]})
    assert "not a hosted server" in hub.refused("POST", "servers/@acme/linear-mcp/approve/", seen)
    assert "only when an operator approves" in hub.refused("POST", "endpoints/", {"origin": orders.revision.origin})
    assert "no other server" in hub.refused("POST", "endpoints/", {"origin": server.origin, "tier": "hosted"})
    assert log(hub) == before
    add_unbuilt(hub.user, orders, hosts=["elsewhere.example"])
    assert "Nothing was approved" in hub.refused("POST", APPROVE, seen, 409)
    assert not Endpoint.objects.exists()


def test_a_builds_endpoint_takes_only_what_applies_to_it(hub, orders):
    endpoint = approve(hub, orders)
    path = endpoint.pop("path")

    for field, value in {"auth": "mtls", "issuers": ["https://a.example"], "client_secret": "x", "ca_pem": "x"}.items():
        assert f"{field} does not apply to a hosted server" in hub.refused("PATCH", path, {field: value})
    assert "hosted tier" in hub.refused("PATCH", path, {"tier": "first-party"})
    assert "can't change" in hub.refused("PATCH", path, {"origin": "https://a.example"})
    assert hub.patch(path, endpoint | {"release": ["server:hub:orders#*"]})["release"] == ["server:hub:orders#*"]


def test_a_new_build_starts_as_tight_as_the_last_and_with_no_release(hub, orders):
    tight = {"workspaces": ["acme"], "calls_per_minute": 5, "private_addresses": False, "on_drift": "block"}
    tight |= {"global_installations": False}
    first = hub.patch(approve(hub, orders, "dsn", "token")["path"], tight)
    installation = hub.install(server=orders.pk)
    # A build that nobody approved lies between the two.
    add_unbuilt(hub.user, orders, version="1.1.0")
    orders.refresh_from_db()
    upgraded = add_unbuilt(hub.user, orders, version="1.2.0")
    assert hub.get(installation["path"])["state"] == "needs_approval"

    second = approve(hub, upgraded)

    assert second["id"] != first["id"] and second["release"] == []
    assert {name: second[name] for name in tight} == tight


def test_neither_going_back_nor_withdrawing_every_build_sheds_a_restriction(hub, orders):
    first = approve(hub, orders)
    second = approve(hub, add_unbuilt(hub.user, orders, version="1.1.0"))
    hub.post("workspaces/", {"name": "gone", "members": []})

    hub.patch(second["path"], {"workspaces": ["gone"], "calls_per_minute": 5, "release": ["server:hub:orders#dsn"]})

    older = hub.get(first["path"])
    assert (older["workspaces"], older["calls_per_minute"], older["release"]) == (["gone"], 5, [])
    for path in (second["path"], first["path"], "workspaces/gone/"):
        hub.delete(path)
    orders.refresh_from_db()
    third = approve(hub, add_unbuilt(hub.user, orders, version="1.2.0"))
    assert (third["workspaces"], third["calls_per_minute"]) == ([], 5)


def test_a_deleted_servers_approvals_do_not_serve_the_next_of_its_name(hub, orders):
    approve(hub, orders, "dsn")
    approve(hub, add_unbuilt(hub.user, orders, version="1.1.0"))
    other = add_unbuilt(hub.user, name="Orders EU")
    hub.post(f"servers/{other.pk}/approve/", {"digest": other.definition.program.digest})
    listed = hub.get("deletion-previews/servers/hub:orders/")["destroyed"]
    assert sum(line.startswith("The approval of hub:orders (build") for line in listed) == 2

    hub.delete("servers/hub:orders/")

    assert [each["server"] for each in hub.all("endpoints/")] == ["hub:orders-eu"]
    assert hub.install(server=add_unbuilt(hub.user).pk)["state"] == "needs_approval"
