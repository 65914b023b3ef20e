import re

import pytest
from django.template.loader import render_to_string

from formats.refusal import Forbidden
from tests.support.loopback import eventually
from tests.support.node import web
from tests.support.visitor import Visitor
from workspaces.models import User, Workspace
from workspaces.people.accounts import change_person
from workspaces.people.invitations import invite, reset_link

pytestmark = [pytest.mark.slow, pytest.mark.both_databases]

PASSWORD = " spaces count too "


def submit(client, url, **fields):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(url).text)[1]
    return client.post(url, fields | {"csrfmiddlewaretoken": token})


@pytest.fixture
def link(hub):
    return invite("Ada", workspace=Workspace.objects.get(), actor=hub.user)


def test_an_invitation_makes_one_account_signs_it_in_and_is_used_up(hub, link):
    joined = submit(web(), link, username="Ada", password=PASSWORD, repeated=PASSWORD)

    assert joined.url == f"{hub.url}/mcp/"
    assert User.objects.get(username="ada").memberships.get().workspace.name == "acme"
    again = web().get(link)
    assert again.status_code == 404
    assert "has been used or has expired" in again.text


@pytest.mark.parametrize(
    ("password", "repeated", "problem"),
    [("tiny-one", "tiny-one", "too short"), (PASSWORD, "another one entirely", "The two passwords differ")],
)
def test_a_refused_password_keeps_the_name_and_the_link_but_is_not_written_back(link, password, repeated, problem):
    refused = submit(web(), link, username="ada", password=password, repeated=repeated)

    assert refused.status_code == 400
    assert problem in refused.text and 'value="ada"' in refused.text
    assert password not in refused.text
    assert web().get(link).status_code == 200


def test_signing_in_leads_on_to_the_page_that_was_asked_for_and_signing_out_ends_it(hub, link):
    submit(web(), link, username="ada", password=PASSWORD, repeated=PASSWORD)
    client = web()
    door = client.get(f"{hub.url}/sessions/")
    assert 'name="next" value="/sessions/"' in door.text

    assert submit(client, door.url, login="Ada", password=PASSWORD).url == f"{hub.url}/sessions/"
    submit(client, f"{hub.url}/accounts/logout/")
    assert "/accounts/login/" in client.get(f"{hub.url}/sessions/").url


def test_after_five_wrong_passwords_even_the_right_one_must_wait(hub, link):
    submit(web(), link, username="ada", password=PASSWORD, repeated=PASSWORD)
    door = f"{hub.url}/accounts/login/"
    for _ in range(5):
        assert "not correct" in submit(web(), door, login="ada", password="a wrong guess").text

    assert "Too many failed login attempts" in submit(web(), door, login="ada", password=PASSWORD).text


def test_wrong_addresses_and_expired_forms_get_pages_of_the_hubs_own(hub):
    missing = hub.browser().get(f"{hub.url}/nowhere/")
    expired = web().post(f"{hub.url}/accounts/login/")

    assert (missing.status_code, expired.status_code) == (404, 403)
    assert "There is nothing here" in missing.text
    assert "This form has expired" in expired.text


def test_the_page_for_a_failure_needs_neither_a_request_nor_the_database():
    assert "The Hub failed" in render_to_string("500.html")


def test_a_reset_link_lets_one_person_back_in_once_and_the_old_password_stops_working(hub, link):
    submit(old := web(), link, username="ada", password=PASSWORD, repeated=PASSWORD)
    ada = User.objects.get(username="ada")
    operator = Visitor(hub).open(f"/admin/workspaces/user/{ada.pk}/change/").press("Make a reset link")
    [replaced] = operator.each("main pre")
    newest = hub.node.hubctl("manage", "reset_link", "ada").stdout.strip()

    assert web().get(replaced).status_code == 404
    assert submit(web(), newest, password="a brand-new one", repeated="a brand-new one").url == f"{hub.url}/mcp/"

    assert web().get(newest).status_code == 404
    assert "/accounts/login/" in old.get(f"{hub.url}/mcp/").url
    assert "not correct" in submit(web(), f"{hub.url}/accounts/login/", login="ada", password=PASSWORD).text


def test_only_an_operator_makes_a_reset_link_and_it_ends_with_their_role_or_the_account(hub):
    ada, bo = hub.person("ada").user, hub.person("bo").user
    with pytest.raises(Forbidden):
        reset_link(hub.user, actor=ada)
    change_person(ada, is_operator=True, actor=hub.user)
    links = [reset_link(hub.user, actor=ada), reset_link(bo, actor=hub.user)]

    change_person(ada, is_operator=False, actor=hub.user)
    change_person(bo, is_active=False, actor=hub.user)

    assert [web().get(link).status_code for link in links] == [404, 404]


def test_a_password_is_changed_only_with_the_current_one(hub, link):
    submit(client := web(), link, username="ada", password=PASSWORD, repeated=PASSWORD)
    url, new = f"{hub.url}/accounts/password/", {"password1": "a brand-new one", "password2": "a brand-new one"}

    assert "type your current password" in submit(client, url, oldpassword="a wrong guess", **new).text
    assert submit(client, url, oldpassword=PASSWORD, **new).url == f"{hub.url}/account/"
    assert User.objects.get(username="ada").check_password("a brand-new one")


def test_deactivating_a_person_ends_their_sign_in_session_token_and_connection(hub, oauth_server):
    installation = hub.set_up_oauth(oauth_server, accounts="personal")
    ada = hub.person("ada")
    ada.connect(installation)
    ada.wait_until(installation)
    browser, agent = ada.browser(), ada.start_session()
    assert agent.call().error is None and ada.user.connections.exists()

    change_person(ada.user, is_active=False, actor=hub.user)

    assert ada.request("GET", "sessions/").status_code == 401
    assert "/accounts/login/" in browser.get(f"{hub.url}/mcp/").url
    eventually(lambda: agent.call().error == "unauthorized")
    eventually(lambda: not (ada.user.connections.exists() or ada.user.sessions.filter(ended_at=None).exists()))
