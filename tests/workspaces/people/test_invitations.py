from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils import timezone

from formats.refusal import Conflict, NotFound
from tests.support.node import web
from workspaces.models import Invitation, User, Workspace
from workspaces.people.accounts import change_person
from workspaces.people.invitations import accept, first_operator_link, open_invitation

pytestmark = pytest.mark.both_databases

PASSWORD = "a long enough phrase"


@pytest.fixture(autouse=True)
def _quick_hashing(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


def join(link, name):
    return accept(open_invitation(link.split("/")[-2]), name, PASSWORD)


def test_an_invitation_gives_the_roles_that_it_names_and_is_stored_hashed(hub):
    link = hub.post("invitations/", {"note": "Ada", "workspace": "acme", "as_maintainer": True})["link"]
    assert not hub.has_written(link.split("/")[-2])

    with pytest.raises(Conflict, match="is taken"):
        join(link, "Operator")

    assert not join(link, "ada").is_operator
    assert hub.get("workspaces/acme/")["maintainers"] == ["ada"]
    assert join(hub.post("invitations/", {"note": "Bob", "as_operator": True})["link"], "bob").is_operator


def test_a_maintainer_of_no_workspace_cannot_be_invited(hub):
    assert "Name the Workspace" in hub.refused("POST", "invitations/", {"note": "Ada", "as_maintainer": True})


def test_two_people_with_one_link_make_one_account(hub):
    link = hub.post("invitations/", {"note": "Ada"})["link"]

    with ThreadPoolExecutor() as pool:
        attempts = [pool.submit(join, link, name) for name in ["ada", "eve"]]

    assert {type(attempt.exception()) for attempt in attempts} == {type(None), NotFound}
    assert User.objects.filter(username__in=["ada", "eve"]).count() == 1


def test_a_link_ends_with_its_time_or_with_its_inviters_role(hub):
    old = hub.post("invitations/", {"note": "Ada"})["link"]
    Invitation.objects.update(expires_at=timezone.now())
    link = hub.post("invitations/", {"note": "Bob"})["link"]
    assert [web().get(each).status_code for each in (old, link)] == [404, 200]

    change_person(hub.user, is_operator=False, actor=User.objects.create(username="next", is_operator=True))

    assert web().get(link).status_code == 404


def test_the_first_operators_link_works_only_while_there_is_no_operator(hub):
    assert first_operator_link() is None
    User.objects.all().delete()
    default = Workspace.objects.create(name="default")
    at_first_start, at_second_start = first_operator_link(), first_operator_link()

    ada = join(at_first_start, "ada")

    assert ada.is_operator and default.memberships.get(user=ada).is_maintainer
    with pytest.raises(NotFound):
        join(at_second_start, "eve")
    assert first_operator_link() is None
