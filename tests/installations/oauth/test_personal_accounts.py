import pytest

from installations.models import Connection
from tests.installations.oauth.steps import accounts
from tests.support.loopback import eventually

pytestmark = [pytest.mark.slow, pytest.mark.both_databases]


@pytest.fixture
def installation(hub, server):
    return hub.set_up_oauth(server, accounts="personal")


@pytest.fixture
def connected(hub, issuer, installation):
    def connect(name):
        person, issuer.account = hub.person(name), name
        person.connect(installation)
        person.wait_until(installation)
        return person

    return connect


def test_a_session_acts_only_as_the_member_who_started_it(hub, server, installation, connected):
    ada, bob = connected("ada").start_session(), connected("bob").start_session()

    for agent in (ada, bob, ada):
        agent.call()
    strangers = [hub.person("cy").start_session().call(), hub.start_session().call()]

    assert server.accounts_calling() == ["ada", "bob", "ada"]
    for reply in strangers:
        assert reply.error == "needs_connection" and f"{hub.url}/mcp/{installation['path']}" in reply.said


def test_tokens_moved_to_another_members_row_do_not_open(hub, server, connected):
    connected("ada")
    eve = hub.person("eve")

    Connection.objects.update(member=eve.user)

    assert "sealed for another place" in eve.start_session().call().said
    assert server.calls == []


def test_a_member_sees_and_disconnects_their_own_and_a_maintainer_anyones(hub, installation, connected):
    ada, bob, path = connected("ada"), connected("bob"), installation["path"] + "disconnect/"
    assert [account["member"] for account in accounts(bob, installation)] == ["bob"]

    bob.refused("POST", path, {"member": "ada"}, status=403)
    bob.post(path, {})
    assert (ada.start_session().call().error, bob.start_session().call().error) == (None, "needs_connection")

    hub.person("lead", maintainer=True).post(path, {"member": "ada"})
    assert accounts(hub, installation) == [] and hub.log()[0] == "disconnected the account of ada at Linear"


def test_one_members_lost_account_troubles_nobody_else(hub, issuer, installation, connected):
    ada, bob = connected("ada"), connected("bob")
    issuer.grants = {key: grant for key, grant in issuer.grants.items() if grant["account"] == "ada"}
    issuer.expire_access_tokens()

    bob.post(installation["path"] + "check/")

    bob.wait_until(installation, "needs_connection")
    ada.wait_until(installation)
    assert (ada.start_session().call().error, bob.start_session().call().error) == (None, "needs_connection")


def test_one_members_refused_account_troubles_nobody_else(hub, server, issuer, installation, connected):
    ada, bob = connected("ada"), connected("bob")
    server.guard = lambda visit: issuer.grant_of(visit)["account"] == "bob" and not visit.answer(403)

    bob.post(installation["path"] + "check/")

    assert "HTTP 403" in bob.wait_until(installation, "unreachable")["problems"][0]
    assert ada.wait_until(installation)["problems"] == []
    assert (ada.start_session().call().error, bob.start_session().rpc("ping").error) == (None, "credential_refused")


def test_leaving_the_workspace_revokes_ones_account(hub, issuer, connected):
    connected("ada"), connected("bob")

    hub.patch("workspaces/acme/", {"members": ["bob"]})

    eventually(lambda: [grant["account"] for grant in issuer.grants.values()] == ["bob"])
    assert Connection.objects.get().member.username == "bob"


def test_a_personal_account_never_becomes_the_shared_one(hub, issuer, installation, connected):
    connected("ada")
    under_way = hub.authorize(installation)

    hub.patch(installation["path"], {"accounts": "shared"})

    hub.refused("GET", under_way)
    assert hub.start_session().call().error == "needs_connection" and not Connection.objects.exists()
