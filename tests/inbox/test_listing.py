import pytest

from inbox.items import Kind
from inbox.listing import inbox_of
from installations.models import Installation
from tests.support.furnished import Furnished
from tests.support.queries import captured_queries
from workspaces.permissions import Permissions

pytestmark = pytest.mark.both_databases


def inbox(person):
    return inbox_of(Permissions.of(person.user))


@pytest.mark.parametrize(
    ("fields", "who_can_act"),
    [
        ({"check_code": "needs_value"}, ["operator", "lead"]),
        ({"check_code": "identity_mismatch"}, ["operator"]),
        ({"check_code": "needs_value", "scope": "global", "workspace": None}, ["operator"]),
    ],
)
def test_a_problem_waits_for_those_who_can_mend_it_and_the_rest_wait_for_them(hub, server, fields, who_can_act):
    hub.stock(server.url)
    hub.approve(server.origin)
    hub.install()
    Installation.objects.update(**fields)

    for person in (hub, hub.person("lead", maintainer=True), hub.person("dev")):
        [item] = inbox(person).everything[:]
        assert (item.kind, item.is_mine) == (Kind.INSTALLATION_PROBLEM, person.name in who_can_act)
    assert len(inbox(hub.person("outsider", "beta")).everything) == ("scope" in fields)


def test_counts_match_the_items_and_more_items_take_no_more_queries(hub, server):
    def queries():
        with captured_queries() as made:
            everything = inbox(hub).everything
            assert len(everything[:]) == len(everything)
        return len(made)

    Furnished(hub, server)
    few = queries()
    Furnished(hub, server, batch="a")

    assert queries() == few


def test_a_member_waits_for_a_secret_that_a_personal_installation_lacks(hub, oauth_server):
    acme = Furnished(hub, oauth_server)
    Installation.objects.filter(pk=acme.inherited.pk).update(accounts="personal", check_code="needs_value")

    for person in (acme.maintainer, acme.member):
        [item] = [each for each in inbox(person).everything[:] if each.kind == Kind.INSTALLATION_PROBLEM]
        assert item.is_mine == (person is acme.maintainer)


def test_a_plugins_server_names_its_workspace_and_a_request_its_server(hub, server):
    Furnished(hub, server, plugin_server=True)

    places = {each.description.title: each.description.place for each in inbox(hub).for_me[:]}
    assert (places["Pager"], places["hush-kit board"], places["Tracker"]) == ("", "acme", "@vendor/tracker")
