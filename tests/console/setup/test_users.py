"""Choosing who may use an Installation while installing it, so that it is never open to everyone."""

import pytest

from tests.support.hub import SECRET
from tests.support.packages import SERVER_ID
from tests.support.visitor import Visitor

INSTALL = f"/mcp/servers/{SERVER_ID}/install/"
ASKED = {"server": SERVER_ID, "workspace": "acme", "scope": "workspace"}
ONLY_ADA = {"members": ["ada"], "groups": []}


@pytest.fixture
def ada(hub, server):
    hub.stock(server.url)
    hub.approve(server.origin)
    return hub.person("ada")


def test_the_form_offers_the_workspaces_members_and_wants_at_least_one(hub, ada):
    hub.person("stranger", workspace="other")
    page = Visitor(hub.person("lead", maintainer=True)).open(INSTALL)
    assert page.each("#id_user_members label") == ["ada", "lead"]
    assert not Visitor(ada).open(INSTALL).page.select("[name=who]")

    assert "at least one" in page.press("Install", scope="workspace", who="some").words
    page.press("Install", user_members=ada.user.pk, **{"values.apiKey": SECRET})

    assert [each["users"] for each in hub.all("installations/")] == [ONLY_ADA]
    assert "lead is not among them" in page.words


def test_whoever_grants_a_request_chooses_its_users(hub, ada):
    assert "Whoever grants" in ada.refused("POST", "setups/", ASKED | {"users": ONLY_ADA})

    granted = hub.post(f"setups/{ada.post('setups/', ASKED)['id']}/grant/", {"users": ONLY_ADA})

    assert hub.get(f"installations/{granted['installation']}/")["users"] == ONLY_ADA


@pytest.mark.parametrize(("given", "stored"), [(None, ["ada"]), ({"members": ["operator"]}, ["operator"]), ({}, [])])
def test_one_that_takes_anothers_place_keeps_its_users_unless_others_are_named(hub, ada, given, stored):
    wider = hub.post("setups/", ASKED | {"users": ONLY_ADA})["installation"]

    made = hub.post("setups/", ASKED | {"scope": "repos", "repos": ["acme/web"], "instead_of": wider, "users": given})

    assert hub.get(f"installations/{made['installation']}/")["users"]["members"] == stored


def test_a_personal_key_is_not_taken_from_an_installer_who_leaves_themselves_out(hub, ada):
    chosen = {"scope": "workspace", "accounts": "personal", "who": "some", "user_members": ada.user.pk}

    page = Visitor(hub).open(INSTALL).press("Install", **chosen, **{"values.apiKey": SECRET})

    assert page.status == 400 and "add yourself, or enter no key" in page.words and hub.all("installations/") == []
