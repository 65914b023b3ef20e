"""With personal accounts, each member's calls carry their own values, and nobody else's ever."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.core.management import call_command

from core.changes import change, expire
from core.models import Job
from core.vault import key_rotation
from installations.credentials.personal_keys import set_own_values
from installations.health.checks import queue_due_checks, run_check
from installations.health.readiness import Readiness, statuses
from installations.models import Account, Installation, Value
from installations.scoping.visibility import installations
from tests.gateway.one_url.tools.steps import call, names
from tests.hubctl.conftest import hubctl, terminal  # noqa: F401
from tests.support.hub import REPO, SECRET
from tests.support.loopback import eventually
from tests.support.mcp_server import result, text_result, tool
from tests.support.packages import API_KEY, NO_AUTH, SERVER_ID, header_secrets, package
from workspaces.people.access_removal import destroyed_by_deactivating
from workspaces.people.accounts import change_person

TENANT = {"key": "tenant", "title": "Tenant", "header": "X-Tenant"}


def key_of(person):
    return f"lin_api_{person.name}_5d1c0b7e9a34f268"


def enter(person, installation, state="ready", **values):
    person.put(installation["path"] + "my-values/", {"values": values or {"apiKey": key_of(person)}})
    return person.wait_until(installation, state)


def keys_sent(server):
    return [seen.headers["Authorization"].removeprefix("Bearer ") for seen in server.calls]


def waiting_for(person):
    return person.browser().get(f"{person.url}/requests/").text.count("Enter your key")


@pytest.fixture
def installation(hub, server):
    hub.stock(server.url)
    hub.endpoint = f"endpoints/{hub.approve(server.origin)['id']}/"
    return hub.install(accounts="personal")


@pytest.fixture
def ada(hub, installation):
    enter(person := hub.person("ada"), installation)
    return person


@pytest.fixture
def bob(hub):
    return hub.person("bob")


def test_each_member_calls_with_their_own_key_and_is_sent_to_enter_it(hub, server, installation, ada, bob):
    def list_for_key(visit, asked):
        visit.answer(
            200, result(asked, {"tools": [tool("echo"), tool(f"for_{visit.headers['Authorization'][15:18]}")]})
        )

    hers, his, link = ada.start_session(), bob.start_session(), f"{hub.url}/mcp/{installation['path']}my-values/"
    assert hers.call().error is None

    for refused in (his.call(), call(his, "linear__echo")):
        assert refused.error == "needs_value" and link in refused.said
    assert names(his) == ["linear__connect"] and link in call(his, "linear__connect").said
    assert link in bob.post(his.path + "launch/")["warnings"][0]
    seen = [person.get(installation["path"]) for person in (ada, bob, hub)]
    assert [(each["state"], each["keys_with_values"], each["tool_count"]) for each in seen] == [
        ("ready", ["apiKey"], 2),
        *[("needs_value", [], 0)] * 2,
    ]

    server.on["tools/list"] = list_for_key
    enter(bob, installation)
    assert names(his) == ["linear__echo", "linear__for_bob"]
    assert names(hers) == ["linear__delete_issue", "linear__echo"]
    assert "has an account now" in call(his, "linear__connect").said
    assert [each.error for each in (his.call(), hers.call(), call(his, "linear__echo"))] == [None] * 3
    assert keys_sent(server) == [key_of(each) for each in (ada, bob, ada, bob)]

    enter(bob, installation, "needs_value", apiKey=None)
    assert (his.call().error, hers.call().error) == ("needs_value", None)
    assert not hub.has_written(key_of(ada))


def test_a_value_opens_for_no_other_member_and_never_as_a_shared_one(hub, server, installation, ada, bob):
    enter(bob, installation)
    with change():
        Value.objects.filter(member=bob.user).update(sealed=Value.objects.get(member=ada.user).sealed)
        expire()

    eventually(lambda: "sealed for another place" in bob.start_session().call().said)
    bob.post(installation["path"] + "check/")
    assert "can't be opened" in bob.wait_until(installation, "needs_value")["problems"][0]
    assert ada.get(installation["path"])["state"] == "ready"

    server.seen.clear()
    with change():
        Value.objects.filter(member=ada.user).update(member=None)
        expire()
    eventually(lambda: "enter your own" in ada.start_session().call().said)
    with change():
        Installation.objects.update(accounts="shared")
        expire()
    eventually(lambda: "sealed for another place" in ada.start_session().call().said)


def test_a_members_key_moves_to_a_new_vault_key(server, ada):
    call_command("rotate_vault_key")

    assert list(key_rotation.needed_keys()) == list(key_rotation.held_key_ids())[:1]
    assert ada.start_session().call().error is None and keys_sent(server) == [key_of(ada)]


@pytest.mark.parametrize("status", [401, 302])
def test_one_members_bad_key_troubles_nobody_else(hub, server, installation, ada, bob, status):
    def refuse_bob(visit):
        if is_bobs := key_of(bob) in visit.headers["Authorization"]:
            visit.answer(status, headers={"Location": f"{server.origin}/login"})
        return is_bobs

    server.guard = refuse_bob

    enter(bob, installation, "unreachable")

    assert (ada.get(installation["path"])["state"], Installation.objects.get().check_code) == ("ready", "")
    assert ada.start_session().call().error is None and bob.start_session().call().error


@pytest.mark.both_databases
def test_a_new_key_is_checked_alone_and_read_alone(hub, server, installation, ada, bob):
    server.seen.clear()
    with change():
        row = set_own_values(installations().get(), {"apiKey": key_of(bob)}, actor=bob.user)
        assert [statuses([row], each.user.pk)[row.pk].state for each in (ada, bob)] == ["ready", "checking"]

    bob.wait_until(installation, "ready")
    assert {seen.headers["Authorization"] for seen in server.seen} == {f"Bearer {key_of(bob)}"}
    hers = Readiness([row], member_id=ada.user.pk)
    assert hers.values.holders(row) == [ada.user.pk] and list(hers.accounts) == [(row.pk, ada.user.pk)]


@pytest.mark.both_databases
def test_no_check_uses_the_key_of_someone_outside_users(hub, server, installation, ada, bob):
    enter(bob, installation)
    hub.patch(installation["path"], {"users": {"members": ["ada"]}})
    server.seen.clear()

    for member_id in (None, bob.user.pk):
        assert run_check(installation["id"], member_id) is None
    assert {seen.headers["Authorization"] for seen in server.seen} == {f"Bearer {key_of(ada)}"}
    with change():
        Job.objects.filter(name="installations.check").delete()
        Account.objects.update(calls_code="unreachable")
        queue_due_checks(timedelta(days=1))
        assert [job.arguments["member_id"] for job in Job.objects.filter(name="installations.check")] == [ada.user.pk]
        Job.objects.filter(name="installations.check").delete()
        Account.objects.update(calls_code="")

    hub.patch(installation["path"], {"users": {"members": []}})
    server.seen.clear()
    hub.post(installation["path"] + "check/")
    bob.wait_until(installation, "ready")
    assert not server.seen


def test_only_its_member_says_that_a_value_is_not_masked(hub, server, installation, ada, bob):
    server.on["tools/call"] = lambda visit, asked: visit.answer(200, text_result(asked, visit.headers["Authorization"]))
    path, unmask = installation["path"], {"masked": {"apiKey": False}}

    assert "has no value" in hub.refused("PATCH", path, unmask)
    assert "enter its value again" in ada.refused("PUT", path + "my-values/", unmask)
    bob.put(path + "my-values/", unmask | {"values": {"apiKey": key_of(bob)}})

    assert key_of(bob) in bob.start_session().call().said and "[masked]" in ada.start_session().call().said
    assert [each.get(path)["masked"] for each in (ada, bob, hub)] == [{"apiKey": True}, {"apiKey": False}, {}]


def test_keys_wait_for_their_release_and_are_then_each_checked(hub, server, bob):
    hub.stock(server.url)
    endpoint = hub.approve(server.origin, release=[])
    installation = hub.install(accounts="personal", values={"apiKey": SECRET})
    enter(bob, installation, "needs_approval")
    assert bob.start_session().call().error == "not_released" and not server.seen

    hub.patch(f"endpoints/{endpoint['id']}/", {"release": [f"server:{SERVER_ID}#apiKey"]})

    eventually(lambda: Account.objects.exclude(pinned_at=None).count() == 2)
    assert set(Account.objects.in_use().values_list("member__username", flat=True)) == {"operator", "bob"}


def test_maintainers_see_who_has_a_key_and_can_remove_it(hub, installation, ada, bob):
    enter(bob, installation)
    lead, path = hub.person("lead", maintainer=True), installation["path"] + "member-values/"

    assert [(each["member"], each["keys_with_values"]) for each in lead.all(path)] == [
        ("ada", ["apiKey"]),
        ("bob", ["apiKey"]),
    ]
    assert [each["member"] for each in bob.all(path)] == ["bob"]
    for name in ("ada", "lead", "nobody"):
        bob.refused("DELETE", f"{path}{name}/", status=403)
    shown = lead.get(f"deletion-previews/{path}ada/")
    assert shown["destroyed"] == ["The API key that ada entered for their own use of Linear"]
    enter(ada, installation)
    lead.refused("DELETE", f"{path}ada/?fingerprint={shown['fingerprint']}", status=409)

    lead.delete(f"{path}ada/")

    assert (ada.start_session().call().error, bob.start_session().call().error) == ("needs_value", None)
    assert hub.log()[:2] == ["cleared 1 value of ada at Linear", "replaced their own API key for Linear"]


def test_changing_accounts_destroys_every_value(hub, server, installation, ada):
    path, agent = installation["path"], ada.start_session()

    hub.patch(path, {"accounts": "shared", "values": {"apiKey": SECRET}})
    assert "not personal" in ada.refused("PUT", path + "my-values/", {"values": {"apiKey": "k"}}, status=409)
    assert agent.call().error is None and keys_sent(server) == [SECRET]
    assert list(Value.objects.values_list("member", flat=True)) == [None]

    hub.patch(path, {"accounts": "personal"})
    assert agent.call().error == "needs_value" and not Value.objects.exists()


def test_what_cannot_be_a_members_own_value_is_refused(hub, server, installation, bob):
    path = installation["path"] + "my-values/"
    assert "its keys are apiKey" in bob.refused("PUT", path, {"values": {"typo": "k"}})
    assert "single line" in bob.refused("PUT", path, {"values": {"apiKey": "a\nb"}})
    assert "was upgraded" in bob.refused("PUT", path, {"values": {"apiKey": "k"}, "revision": 9}, status=409)
    hub.person("eve", "beta").refused("PUT", path, {"values": {"apiKey": "k"}}, status=404)
    hub.patch(installation["path"], {"users": {"members": ["operator"]}})
    assert "not among them" in bob.refused("PUT", path, {"values": {"apiKey": "k"}}, status=403)
    assert not Value.objects.exists() and waiting_for(bob) == 0

    hub.stock(server.url, name="open", auth=NO_AUTH)
    body = {"server": "open", "repos": [REPO], "name": "Open", "accounts": "personal"}
    assert "can have personal accounts" in hub.refused("POST", "installations/", body)
    assert "can have personal accounts" in bob.refused("POST", "setups/", body | {"workspace": "acme"})


@pytest.mark.both_databases
def test_upgrades_preview_and_clear_every_members_values(hub, server, installation, ada, bob):
    enter(bob, installation)
    assert (waiting_for(ada), waiting_for(hub)) == (0, 1)

    hub.stock(server.url, "1.1.0", auth=header_secrets(API_KEY, TENANT))
    assert ada.get(installation["path"])["problems"] == ["Linear has no Tenant: enter your own."]
    assert waiting_for(ada) == 1
    assert enter(ada, installation, tenant="acme")["keys_with_values"] == ["apiKey", "tenant"]
    assert (waiting_for(ada), waiting_for(bob)) == (0, 1)

    agent = ada.start_session()
    draft = hub.upload(package(server.url, "2.0.0", auth=header_secrets(API_KEY | {"header": "X-Key"}, TENANT)))
    assert "API key of 2 members" in str(draft) and "'mended_by': 'member'" in str(draft)
    hub.confirm(draft)
    assert list(Value.objects.values_list("key", flat=True)) == ["tenant"]
    assert agent.call().error == "restart_needed"


def test_leaving_and_deactivation_destroy_a_members_keys(hub, installation, ada, bob):
    enter(bob, installation)
    assert "Their 1 personal key" in map(str, destroyed_by_deactivating(ada.user))

    hub.patch("workspaces/acme/", {"members": ["ada"]})
    hub.patch("workspaces/acme/", {"members": ["ada", "bob"]})
    assert [each["member"] for each in hub.all(installation["path"] + "member-values/")] == ["ada"]

    change_person(ada.user, is_active=False, actor=hub.user)
    eventually(lambda: not Value.objects.exists())


@pytest.mark.both_databases
def test_values_that_were_shared_under_personal_accounts_stay_shared(hub, server, oauth_server):
    """Before keys could be personal, an Upgrade from OAuth to a header secret led to this."""
    hub.set_up(server)
    hub.stock(oauth_server.url, name="wiki", auth={"type": "oauth"})
    hub.install(server="wiki", name="Wiki", accounts="personal")
    Installation.objects.update(accounts="personal")

    with change():
        import_module("installations.migrations.0017_shared_values_stay_shared").mark_as_shared(apps, None)
        expire()

    assert dict(Installation.objects.values_list("name", "accounts")) == {"Linear": "shared", "Wiki": "personal"}
    eventually(lambda: hub.person("ada").start_session().call().error is None)


def test_hubctl_enters_lists_and_removes_own_values(hub, server, installation, bob, hubctl, monkeypatch):  # noqa: F811
    monkeypatch.setenv("HUB_TOKEN", bob.token)

    assert "Set your own apiKey" in hubctl("installation", "set-values", "linear", stdin=key_of(bob)).stdout
    assert bob.start_session().call().error is None and keys_sent(server) == [key_of(bob)]
    assert "is masked" in hubctl("installation", "mask", "linear", "apiKey").stdout
    assert "bob" in hubctl("installation", "member-values", "linear").stdout
    assert "Removed the values of bob" in hubctl("installation", "remove-values", "linear", "--yes").stdout
    assert not Value.objects.exists()
