"""A destructive page, an admin action or a DELETE destroys no more than its person was shown."""

import pytest

from installations.models import Connection, Installation, Value
from packages.models import Server
from policy.models import Endpoint
from tests.operators.conftest import Operator, list_of
from tests.support.hub import REPO, SECRET
from tests.support.packages import SERVER_ID
from tests.support.visitor import Visitor
from workspaces.models import Membership, Repo, Workspace

pytestmark = pytest.mark.both_databases

DELETE_PAGE = f"/mcp/servers/{SERVER_ID}/delete/"
NOTHING_DONE = "Nothing was done, because things changed"


@pytest.fixture
def installation(hub, server):
    return hub.set_up(server)


def another_appears(hub, installation):
    hub.install(name="Second", qualifier="second")


def it_is_swapped_for_its_double(hub, installation):
    hub.delete(installation["path"])
    hub.install(values={"apiKey": SECRET})


def its_value_is_replaced(hub, installation):
    hub.patch(installation["path"], {"values": {"apiKey": "lin_api_replaced_since"}})


def a_release_rule_names_it(hub, installation):
    hub.patch(hub.endpoint, {"release": ["server:*", f"server:{SERVER_ID}#apiKey"]})


@pytest.mark.parametrize(
    "meanwhile", [another_appears, it_is_swapped_for_its_double, its_value_is_replaced, a_release_rule_names_it]
)
def test_a_server_is_deleted_only_with_what_was_listed(hub, installation, meanwhile):
    console, admin = Visitor(hub).open(DELETE_PAGE), Operator(hub).ask_to_delete(Server.objects.get())
    shown = hub.get(f"deletion-previews/servers/{SERVER_ID}/")
    meanwhile(hub, installation)

    assert NOTHING_DONE in console.press("Delete the server").words and console.status == 409
    assert NOTHING_DONE in admin.press("Delete").words
    hub.refused("DELETE", f"servers/{SERVER_ID}/?fingerprint={shown['fingerprint']}", status=409)
    hub.refused("DELETE", f"servers/{SERVER_ID}/", {"fingerprint": shown["fingerprint"]}, 409)

    assert Installation.objects.exists()
    assert (
        console.each("main li")
        == admin.each("#ask li li")
        == hub.get(f"deletion-previews/servers/{SERVER_ID}/")["destroyed"]
    )
    console.press("Delete the server")
    assert not Server.objects.exists()


def test_a_mistyped_fingerprint_parameter_deletes_nothing(hub, installation):
    assert "no such field" in hub.refused("DELETE", f"{installation['path']}?fingerprnt=x")
    assert Installation.objects.exists()


def test_release_rules_are_named_to_an_operator_and_only_counted_for_others(hub, server):
    lead = hub.person("lead", maintainer=True)
    lead.add(server.url)
    hub.approve("https://elsewhere.example", release=[f"server:{SERVER_ID}#apiKey"])

    assert f"release rule server:{SERVER_ID}#apiKey of the Endpoint https://e" in Visitor(hub).open(DELETE_PAGE).words
    theirs = Visitor(lead).open(DELETE_PAGE)
    assert "release rule" in theirs.words and "elsewhere" not in theirs.words

    hub.person("other", "beta")
    hub.install(name="Of beta", scope="workspace", workspace="beta")
    assert theirs.press("Delete the server").status == 403 and "beta" not in theirs.words


def test_a_value_that_was_replaced_since_is_neither_cleared_nor_removed(hub, installation):
    page = f"/mcp/{installation['path']}"
    pages = {
        "Clear the value": Visitor(hub).open(page + "values/apiKey/clear/"),
        "Remove the Installation": Visitor(hub).open(page + "remove/"),
        "Clear": Operator(hub).ask_to_delete(Value.objects.get()),
    }
    its_value_is_replaced(hub, installation)

    for button, visitor in pages.items():
        assert NOTHING_DONE in visitor.press(button).words
    assert Value.objects.exists()


def test_an_account_that_was_connected_since_is_not_disconnected(hub, oauth_server):
    installation = hub.set_up_oauth(oauth_server)
    hub.connect(installation)
    path = installation["path"] + "disconnect/"
    shown = hub.get(f"deletion-previews/{path}")
    hub.connect(installation)

    hub.refused("POST", path, {"fingerprint": shown["fingerprint"]}, 409)
    assert Connection.objects.exists()
    assert hub.post(path, {"fingerprint": hub.get(f"deletion-previews/{path}")["fingerprint"]}) == {"revoked": True}


def test_a_session_that_started_since_keeps_its_member_and_its_repo(hub):
    ada = hub.person("ada")
    membership = Membership.objects.get()
    leaving = Visitor(hub).open(f"/workspaces/{membership.workspace_id}/members/{ada.user.pk}/remove/")
    removing = Operator(hub).ask_to_delete(Repo.objects.get())
    ada.start_session()

    assert "Their 1 Session there" in leaving.press("Remove from the Workspace").words
    assert "Its 1 Session" in removing.press("Remove").words
    assert Membership.objects.exists() and Repo.objects.exists()


def test_an_endpoint_that_was_edited_since_is_not_withdrawn(hub, installation):
    admin = Operator(hub).ask_to_delete(Endpoint.objects.get())
    hub.patch(hub.endpoint, {"calls_per_minute": 5})

    assert NOTHING_DONE in admin.press("Withdraw").words and Endpoint.objects.exists()


def test_select_all_covers_only_the_rows_that_the_question_listed(hub):
    everything = {"action": "delete_selected", "select_across": "1", "_selected_action": [str(Repo.objects.get().pk)]}
    admin = Operator(hub).open(list_of(Repo))
    admin.page.find(attrs={"name": "select_across"})["value"] = "1"
    admin.press("Go", action="delete_selected", _selected_action=everything["_selected_action"])
    fingerprint = admin.typed("fingerprint")
    Workspace.objects.get().repos.create(name="acme/since")

    assert NOTHING_DONE in admin.post(list_of(Repo), **everything, post="yes", fingerprint=fingerprint).text
    assert Repo.objects.filter(name=REPO).exists()
    admin.press("Remove")
    assert [repo.name for repo in Repo.objects.all()] == ["acme/since"]
