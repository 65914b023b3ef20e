import pytest
from django.db import connection
from django.test import Client

from operators.common.actions import MAX_ROWS
from tests.operators.conftest import list_of
from tests.support.node import web
from workspaces.models import ApiToken, Invitation, Membership, Repo, User, Workspace

pytestmark = pytest.mark.both_databases

PASSWORD = "a long and unusual password"


def test_adding_a_person_follows_the_rules_for_names_and_passwords(operator):
    operator.open(list_of(User) + "add/").press("Add the person", username=" Ada ", password="short")
    assert "too short" in operator.error_beside("password")
    assert (operator.typed("username"), operator.typed("password")) == (" Ada ", "")

    operator.press("Add the person", password=PASSWORD)

    assert User.objects.get(username="ada").check_password(PASSWORD)
    assert operator.logged[0] == "added ada"


def test_a_secret_is_asked_for_again_when_another_field_is_refused(operator):
    operator.open(list_of(User) + "add/").press("Add the person", username="not a name", password=PASSWORD)

    assert "A user name is" in operator.error_beside("username")
    assert "Enter this again" in operator.error_beside("password")
    assert PASSWORD not in operator.response.text


def test_the_last_operator_stays_one(hub, operator):
    assert "needs an active operator" in operator.change(hub.user, is_operator=False).words
    assert "needs an active operator" in operator.act("deactivate", hub.user).press("Deactivate").words

    assert User.objects.filter(is_operator=True, is_active=True).exists()
    assert not [text for text in operator.logged if "operator" in text]


def test_deactivating_asks_first_and_then_ends_what_people_hold(hub, operator):
    ada, bo = hub.person("ada"), hub.person("bo")

    assert "API tokens are revoked" in operator.act("deactivate", ada.user, bo.user).words
    assert ada.get("me/")["username"] == "ada"
    assert "Deactivated 2 people." in operator.press("Deactivate").words

    ada.refused("GET", "me/", status=401)
    operator.view(ada.user).press("Reactivate")
    assert operator.logged[:3] == ["reactivated ada", "deactivated bo", "deactivated ada"]


def test_a_password_is_set_for_one_person_at_a_time(hub, operator):
    ada = hub.person("ada").user
    assert "at most 1 at a time" in operator.act("set_password", ada, hub.user).words

    operator.view(ada).press("Set a password").press("Set a password", password="password123")
    assert "too common" in operator.error_beside("password")
    operator.press("Set a password", password=PASSWORD)

    assert User.objects.get(pk=ada.pk).check_password(PASSWORD)
    assert operator.logged[0] == "set the password of ada"


def test_revoking_a_token(hub, operator):
    ada = hub.person("ada")

    operator.act("revoke", ada.user.api_tokens.get()).press("Revoke")

    ada.refused("GET", "me/", status=401)
    assert operator.logged[0] == "revoked the API token tests of ada"
    assert operator.open(list_of(ApiToken) + "?state=dead").each(".field-user") == ["ada"]


def test_an_invitation_is_shown_once_and_can_be_withdrawn(hub, operator):
    operator.open(list_of(Invitation) + "add/").press("Invite", note="Ada", workspace="acme")
    [link] = operator.each("main pre")
    assert web().get(link).status_code == 200
    assert not hub.has_written(link.split("/")[-2])

    operator.ask_to_delete(Invitation.objects.get()).press("Withdraw")

    assert web().get(link).status_code == 404
    assert operator.logged[:2] == ["withdrew the invitation of Ada", "invited Ada to acme as a member"]


def test_a_workspace_is_made_whole_or_not_at_all(hub, operator):
    hub.person("ada")
    operator.add(Workspace, name="Platform", members="ada\r\nnobody")
    assert "Nobody here is called nobody" in operator.error_beside("members")
    assert not Workspace.objects.filter(name="platform").exists()

    operator.press("Save", members="", maintainers=" ada \r\n\r\n")
    assert operator.logged[:2] == ["made ada a maintainer of platform", "made the Workspace platform"]

    operator.change(Workspace.objects.get(name="platform"), members="operator").press("Save, and destroy")
    assert hub.get("workspaces/platform/")["members"] == ["operator"]


def test_memberships_are_added_changed_and_removed_through_the_service(hub, operator):
    hub.person("ada", workspace=None)
    operator.add(Membership, user="ada", workspace="acme")
    assert "already in acme" in operator.add(Membership, user="ada", workspace="acme").error_beside("user")

    operator.change(Membership.objects.get(), is_maintainer=True)
    operator.ask_to_delete(Membership.objects.get()).press("Remove")

    assert operator.logged[:3] == [
        "removed ada from acme",
        "made ada a maintainer of acme",
        "made ada a member of acme",
    ]


def test_a_repo_is_added_from_its_clone_url_once(operator):
    operator.add(Repo, name="git@git.example:acme/api.git", workspace="acme")
    assert operator.logged[0] == "added the Repo acme/api"

    assert "already has a Repo" in operator.add(Repo, name="ACME/api", workspace="acme").error_beside("name")


def test_removing_a_repo_says_what_goes_with_it(operator, acme):
    words = operator.ask_to_delete(acme.repo).words
    assert "Its 1 Session" in words and "Its place in 1 Installation" in words

    operator.press("Remove")

    assert not acme.workspace.sessions.exists() and acme.installation.values.exists()
    assert operator.logged[0] == f"removed the Repo {acme.repo}"


def test_deleting_in_bulk_does_what_it_may_and_says_why_not_the_rest(operator):
    acme, empty = Workspace.objects.get(name="acme"), Workspace.objects.create(name="empty")

    words = operator.act("delete_selected", acme, empty).press("Delete").words

    assert "Nothing was done to acme. acme still has Repos" in words and "Removed 1 workspace." in words
    assert list(Workspace.objects.all()) == [acme]
    assert [text for text in operator.logged if "deleted" in text] == ["deleted the Workspace empty"]


def test_an_action_on_too_many_rows_changes_none(operator):
    acme = Workspace.objects.get()
    Repo.objects.bulk_create(Repo(name=f"acme/{number}", workspace=acme) for number in range(MAX_ROWS))

    everything = {"select_across": 1, "_selected_action": acme.repos.first().pk, "post": "yes"}
    assert "at most 500" in operator.post(list_of(Repo), action="delete_selected", **everything).text

    assert Repo.objects.count() == MAX_ROWS + 1


def test_taking_the_operator_role_says_what_ends_and_a_token_made_meanwhile_is_not_revoked_unseen(hub, operator):
    ada = hub.person("ada", workspace=None)
    operator.change(ada.user, is_operator=True)
    ada.start_session()

    assert "Their 1 Session" in operator.change(ada.user, is_operator=False).words
    assert ada.get("me/")["is_operator"]

    operator.act("deactivate", ada.user)
    ada.post("tokens/", {"name": "later", "scope": "full"})
    assert "Their 2 API tokens" in operator.press("Deactivate").words
    assert ada.get("me/")["username"] == "ada"


def test_a_new_persons_password_is_hashed_outside_any_transaction(hub, monkeypatch):
    in_transaction, client = [], Client()
    client.force_login(hub.user)
    monkeypatch.setattr(User, "set_password", lambda *_: in_transaction.append(connection.in_atomic_block))

    client.post(list_of(User) + "add/", {"username": "ada", "password": PASSWORD})

    assert in_transaction == [False]
