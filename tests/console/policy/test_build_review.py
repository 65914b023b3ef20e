"""The pages on which builds of hosted servers are approved, installed and withdrawn. Nothing here runs."""

import pytest

from installations.credentials.values import open_value
from installations.models import Installation, Value
from installations.policy.build_approval import approve_build
from policy.models import Endpoint
from tests.support.hosted.unbuilt import add_unbuilt, unbuilt_draft
from tests.support.visitor import Visitor

SERVER = "/mcp/servers/hub:orders/"


@pytest.fixture
def orders(hub):
    return add_unbuilt(hub.user)


def approve(hub, server):
    return approve_build(server, digest=server.definition.program.digest, release=["dsn", "token"], actor=hub.user)


def test_an_operator_confirms_approves_and_installs_in_one_step(hub):
    page = Visitor(hub).open(f"/mcp/drafts/{unbuilt_draft(hub.user).pk}/")
    assert "db.internal:5432 Private" in page.words
    assert not page.page.select("[aria-labelledby=approval] [checked], [name=headers]")

    page.press("nstall", approve="yes", release=["dsn"])

    assert Endpoint.objects.get().release == ["server:hub:orders#dsn"]
    assert "Already released to this build: Connection string" in page.words
    page.press("Release the ticked secrets", release=["token"])
    assert "Its build is approved, and its credentials are released" in page.words
    assert "Given only to orders-mcp, in a sandbox that can reach only" in page.words


def test_the_review_shows_what_is_new_and_refuses_a_build_that_was_not_shown(hub, orders):
    Endpoint.objects.filter(pk=approve(hub, orders).pk).update(calls_per_minute=5)
    orders = add_unbuilt(hub.user, orders, version="1.1.0", hosts=["db.internal:5432", "new.example"])
    page = Visitor(hub).open(SERVER).follow("Approve")
    for said in ("last approved build, 1.0.0", "new.example:443 New", "sets calls_per_minute to 5", "left-pad"):
        assert said in page.words
    add_unbuilt(hub.user, orders, version="1.2.0")

    page.press("Approve this build", release=["dsn", "token"])

    assert "Nothing was approved" in page.words and Endpoint.objects.count() == 1
    assert not page.page.select("[name=release][checked]")
    page.press("Approve this build")
    assert Endpoint.objects.count() == 2


def test_an_operator_withdraws_an_earlier_build(hub, orders):
    first = approve(hub, orders)
    second = approve(hub, add_unbuilt(hub.user, orders, version="1.1.0"))
    assert "Withdraw" not in Visitor(hub.person("lead", maintainer=True)).open(SERVER).words

    Visitor(hub).open(SERVER).follow(f"Withdraw the build {first.digest[:12]}").press("Withdraw the approval")

    assert Endpoint.objects.get() == second


def test_a_value_may_have_several_lines_and_is_never_shown(hub, orders):
    pk = hub.install(server=orders.pk)["id"]
    for path, button in [
        (f"/mcp/installations/{pk}/", "Save"),
        (f"/admin/installations/installation/{pk}/change/", "Save"),
    ]:
        page = Visitor(hub).open(path)
        assert "TOKEN" in page.words and not page.page.select("[name=headers], [name^=masked]")

        page.press(button, **{"values.token.lines": f"first-line-of-key\r\n{path}"})

        value = Value.objects.get()
        assert open_value(value, value.slot) == f"first-line-of-key\n{path}"
        assert "first-line-of-key" not in page.open(path).response.text
    Visitor(hub).open(f"/mcp/installations/{pk}/settings/").press("Save the settings", name="Renamed")
    assert Installation.objects.get().name == "Renamed"


def test_admin_tightens_a_builds_endpoint_and_offers_nothing_remote(hub, orders):
    page = Visitor(hub).open(f"/admin/policy/endpoint/{approve(hub, orders).pk}/change/")
    assert not page.page.select("[name=tier], [name=ca_pem], [name=auth], [name=issuers]")

    page.press("Save", private_addresses=False, release="server:hub:orders#dsn")

    endpoint = Endpoint.objects.get()
    assert (endpoint.tier_id, endpoint.allows_private, endpoint.release) == ("hosted", False, ["server:hub:orders#dsn"])
    assert "Private addresses are turned off" in page.open(f"{SERVER}approve/").words


def test_no_page_shows_a_raw_origin(hub, orders):
    lead = hub.person("lead", maintainer=True)
    setup = lead.post("setups/", {"server": orders.pk, "repos": ["acme/web"], "workspace": "acme"})
    pk, repo = setup["installation"], Installation.objects.get().repos.get().pk
    paths = ["/mcp/", "/requests/", "/changelog/", SERVER, f"{SERVER}approve/", f"{SERVER}install/", f"{SERVER}delete/"]
    paths += [f"/mcp/setups/{setup['id']}/", f"/policy/why/?installation={pk}&repo={repo}", f"/repos/{repo}/"]
    paths += [f"/mcp/installations/{pk}/{tab}" for tab in ("", "try/", "tools/", "settings/")]
    paths += [f"/{hub.start_session().path}", "/admin/policy/endpoint/", "/admin/packages/server/"]
    page = Visitor(hub)

    for _ in ("waiting", "approved"):
        for path in paths:
            assert page.open(path).status == 200 and "hosted:orders" not in page.words, path
        approve(hub, orders)
