import re

import pytest
from django.template.loader import render_to_string

from tests.support.node import web
from workspaces.invitations import invite
from workspaces.models import User, Workspace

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
