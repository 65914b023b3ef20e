"""The pages that lead a member to enter their own key, and those on which keys are removed."""

import pytest

from installations.credentials.values import open_value
from installations.models import Installation, Value
from tests.console.clients.steps import chosen, opened, send
from tests.installations.credentials.test_personal_keys import enter
from tests.support.hub import SECRET
from tests.support.oauth_client import OAuthClient, answer_in
from tests.support.packages import SERVER_ID
from tests.support.visitor import Visitor

TYPED = {"values.apiKey": "lin_api_typed_5d1c0b7e9a34"}


@pytest.fixture
def installation(hub, server):
    return hub.set_up(server, accounts="personal", scope="workspace", workspace="acme")


def stored():
    return {str(row.member): open_value(row, row.slot) for row in Value.objects.all()}


def test_a_maintainer_who_installs_with_personal_keys_is_led_to_enter_their_own(hub, server):
    hub.stock(server.url)
    hub.approve(server.origin)
    page = Visitor(hub.person("lead", maintainer=True)).open(f"/mcp/servers/{SERVER_ID}/install/")

    page.press("Install", accounts="personal")
    assert "You enter your own key, as each member does" in page.words
    page.follow("Enter your key").press("Save and test", **TYPED)

    assert "Your own key is entered" in page.words and stored() == {"lead": TYPED["values.apiKey"]}


def test_a_member_is_led_from_the_inbox_and_sees_nobody_elses_entry(hub, server, installation):
    page = Visitor(hub.person("ada")).open("/requests/").follow("Enter your key")
    assert f"Sent only to {server.origin}" in page.words

    page.press("Save and test", **{"values.apiKey": "Bearer k"})
    assert "the Gateway adds that" in page.error_beside("values.apiKey")
    page.press("Save and test", **TYPED)

    assert "Your keys Set" in page.words and "The keys of operator" not in page.words
    assert stored() == {"operator": SECRET, "ada": TYPED["values.apiKey"]}
    assert page.open(f"/mcp/{installation['path']}member-values/operator/remove/").status == 403


def test_the_consent_page_asks_for_the_key_and_comes_back(hub, installation):
    ada, state = hub.person("ada"), "long " * 500
    page = opened(ada, OAuthClient(hub.url), state=state)

    page.press("Enter your key", place="acme").press("Save and test", **TYPED)

    assert chosen(page) == ["acme"] and not page.page.select("[name=connect]") and "ada" in stored()
    assert answer_in(send(ada, page, "allow"))["state"] == state


def test_what_destroys_a_members_key_says_so_first(hub, installation):
    ada, lead = hub.person("ada"), Visitor(hub.person("lead", maintainer=True))
    enter(ada, installation)
    hers, path = "The API key that ada entered for their own use of Linear", f"/mcp/{installation['path']}"
    workspace_id, value = Installation.objects.get().workspace_id, Value.objects.get(member=ada.user)

    assert hers in lead.open(path + "remove/").words
    assert hers in lead.open(path + "settings/").press("Save the settings", accounts="shared").words
    assert "Their 1 personal key" in lead.open(f"/workspaces/{workspace_id}/members/{ada.user.pk}/remove/").words
    assert hers in Visitor(hub).open(f"/admin/installations/value/{value.pk}/delete/").words
    assert hers in lead.open(path).follow("Remove the keys of ada").words

    lead.press("Remove the keys")
    assert stored() == {"operator": SECRET}


def test_a_key_that_was_typed_as_ones_own_is_never_saved_for_everyone(hub, installation):
    page = Visitor(hub).open(f"/mcp/{installation['path']}my-values/")
    hub.patch(installation["path"], {"accounts": "shared"})

    assert page.press("Save and test", **TYPED).status == 409 and not stored()
