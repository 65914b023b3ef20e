"""Who may see, read and decide a call that waits, and what a decision leaves behind."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from core import vault
from core.models import Job
from sessions.approvals.notices import MAX_NOTICES_A_MINUTE, announce
from sessions.approvals.rights import void_unless_backed
from sessions.approvals.sweeping import delete_old_approvals, sweep
from sessions.models import Approval
from sessions.trials import start_trial
from tests.support.approvals import decider, stored_approval
from workspaces.models import ApiToken, Repo, User


@pytest.fixture
def ada(hub, server):
    hub.set_up(server)
    return decider(hub.person("ada"))


@pytest.fixture
def lead(hub):
    return decider(hub.person("lead", maintainer=True))


def path(approval, verb=""):
    return f"approvals/{approval.pk}/{verb}{'/' if verb else ''}"


def ago(**span):
    return timezone.now() - timedelta(**span)


def change(approval, **fields):
    Approval.objects.filter(pk=approval.pk).update(**fields)


def is_erased(approval):
    approval.refresh_from_db()
    return not approval.sealed_arguments


def logged(person):
    return [f"{each['actor']} {each['text']}" for each in person.all("changelog/") if "call of" in each["text"]]


def test_a_member_reads_and_approves_their_own_call_and_is_recorded(hub, ada):
    arguments = {"branch": "a private\u202e branch", "force": True, "files": [{"size": 1.5}, None], "odd": "\ud800"}
    approval = stored_approval(ada.start_session(repo="acme/web", name="Night run"), arguments)

    (listed,) = ada.all("approvals/?state=waiting")
    decided = ada.post(path(approval, "approve"))

    assert [listed[name] for name in ("member", "qualifier", "tool", "arguments")] == [
        "ada",
        "linear",
        "push",
        arguments,
    ]
    assert (decided["state"], decided["decided_by"]) == ("approved", "ada")
    assert logged(ada) == ["ada said yes to a call of push at linear in the Session Night run"]
    assert not ada.all("approvals/?state=waiting") and not hub.has_written("a private")


def test_a_maintainer_sees_a_members_call_and_may_only_say_no(hub, ada, lead):
    approval, other = stored_approval(ada.start_session()), decider(hub.person("bo"))

    assert other.all("approvals/") == [] and other.refused("POST", path(approval, "deny"), status=404)
    for person in (lead, decider(hub)):
        assert person.get(path(approval))["arguments"] is None
        assert "Only ada may say yes" in person.refused("POST", path(approval, "approve"), status=403)
    assert "500 characters" in lead.refused("POST", path(approval, "deny"), {"reason": "x" * 501})
    assert lead.post(path(approval, "deny"), {"reason": "Not on\nFriday"})["summary"] == "lead said no: Not on Friday"


def test_where_the_rule_names_maintainers_the_member_only_reads(ada, lead):
    approval = stored_approval(ada.start_session(), approvers="maintainers")

    assert ada.get(path(approval))["arguments"] == lead.get(path(approval))["arguments"] == {"branch": "main"}
    assert "Only a maintainer of acme" in ada.refused("POST", path(approval, "approve"), status=403)
    assert "one by one" in lead.refused("POST", path(approval, "approve"), {"for_session": True})
    assert lead.post(path(approval, "approve"))["state"] == "approved"


def test_only_a_full_token_from_the_account_page_or_create_token_decides(ada):
    agent = ada.start_session()
    for scope in ApiToken.Scope.values:
        for source in ["", *ApiToken.Source.values]:
            ada.user.api_tokens.update(scope=scope, source=source)
            may = scope == "full" and source in ("account_page", "create_token")
            for verb in ("approve", "deny"):
                approval = stored_approval(agent)
                assert (ada.get(path(approval))["arguments"] is not None) == may, (scope, source)
                assert ada.request("POST", path(approval, verb)).status_code == (200 if may else 403), (scope, source)


def test_a_token_that_a_deciding_token_made_does_not_decide_nor_does_a_service_account(ada):
    approval = stored_approval(agent := ada.start_session())
    made = ada.post("tokens/", {"name": "script", "scope": "full"})

    assert not made["can_decide"] and ada.get("me/")["token_can_decide"]
    for token, status in [(made["token"], 403), (agent.token, 401)]:
        ada.refused("POST", path(approval, "approve"), status=status, headers={"Authorization": f"Bearer {token}"})
    User.objects.filter(username="ada").update(is_service_account=True)
    ada.refused("POST", path(approval, "approve"), status=403)


def test_a_token_that_hubctl_may_store_cannot_invite_someone_who_could_decide(hub):
    def inviting(token):
        return hub.request("POST", "invitations/", {"note": "Me"}, headers={"Authorization": f"Bearer {token}"})

    stored = hub.post("tokens/", {"name": "hubctl", "scope": "full", "lifetime_seconds": 3600})["token"]
    child = hub.post("tokens/", {"name": "child", "scope": "full"}, headers={"Authorization": f"Bearer {stored}"})

    assert [inviting(token).status_code for token in (stored, child["token"], hub.token)] == [403, 403, 201]


@pytest.mark.both_databases
def test_of_several_decisions_at_once_one_counts(ada):
    approval = stored_approval(ada.start_session())

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda verb: ada.request("POST", path(approval, verb)), ["approve", "deny"] * 2))

    assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409] and len(logged(ada)) == 1
    assert all("ada said" in reply.text for reply in replies)


@pytest.mark.both_databases
def test_what_is_past_its_time_has_lapsed_before_and_after_the_sweep(ada):
    agent = ada.start_session()
    waiting, unspent, spent = (stored_approval(agent) for _ in range(3))
    for approval in (unspent, spent):
        ada.post(path(approval, "approve"))
    change(spent, spent_at=timezone.now())
    Approval.objects.update(lapses_at=ago(seconds=1))

    for _ in range(2):
        assert {each["id"] for each in ada.all("approvals/?state=lapsed")} == {str(waiting.pk), str(unspent.pk)}
        assert [each["id"] for each in ada.all("approvals/?state=approved")] == [str(spent.pk)]
        assert [each["arguments"] for each in ada.all("approvals/")] == [None] * 3
        assert "Nobody decided in time" in ada.refused("POST", path(waiting, "approve"), status=409)
        sweep()
    assert all(map(is_erased, (waiting, unspent, spent))) and not Approval.objects.exclude(call_digest=None)


def test_arguments_are_erased_a_minute_after_the_decision_and_when_the_session_ends(ada):
    agent = ada.start_session()
    decided, waiting = stored_approval(agent), stored_approval(agent)
    ada.post(path(decided, "approve"))
    change(decided, decided_at=ago(seconds=61))

    assert ada.get(path(decided))["arguments"] is None
    sweep()
    assert is_erased(decided) and decided.call_digest and not is_erased(waiting)

    ada.post(agent.path + "end/")
    assert is_erased(waiting) and "Its Session has ended" in ada.refused("POST", path(waiting, "deny"), status=409)


def test_a_yes_for_the_session_covers_the_tools_other_calls_until_it_is_taken_back(ada, lead):
    agent = ada.start_session()
    first, second = stored_approval(agent), stored_approval(agent)
    apart = [stored_approval(agent, tool="comment"), stored_approval(agent, approvers="maintainers")]
    apart.append(stored_approval(ada.start_session()))

    ada.post(path(first, "approve"), {"for_session": True})
    assert ada.get(path(second))["for_session"] and {ada.get(path(each))["state"] for each in apart} == {"waiting"}

    assert "lead took the yes back" in lead.post(path(first, "withdraw"))["summary"]
    assert not Approval.objects.filter(for_session=True) and ada.get(path(second))["state"] == "lapsed"
    assert "no yes to take back" in ada.refused("POST", path(first, "withdraw"), status=409)


@pytest.mark.parametrize("loss", ["demoted", "deactivated"])
def test_a_yes_lapses_with_the_right_of_whoever_gave_it(ada, lead, loss):
    approval = stored_approval(ada.start_session(), approvers="maintainers")
    lead.post(path(approval, "approve"))
    approval.refresh_from_db()
    assert void_unless_backed(approval)

    if loss == "demoted":
        lead.user.memberships.update(is_maintainer=False)
    else:
        User.objects.filter(username="lead").update(is_active=False)

    assert not void_unless_backed(approval)
    assert "lapsed. lead may no longer decide" in ada.get(path(approval))["summary"]


def test_old_approvals_go_with_call_records_but_a_standing_yes_stays(ada):
    agent = ada.start_session()
    stored_approval(agent, state="denied", asked_at=ago(days=31))
    kept = {stored_approval(agent, state="approved", for_session=True, asked_at=ago(days=31)), stored_approval(agent)}

    delete_old_approvals()

    assert set(Approval.objects.all()) == kept


def test_the_list_is_filtered_and_paged(ada, lead):
    agent = ada.start_session()
    made = [stored_approval(agent, tool=name) for name in ("a", "b", "c")]
    stored_approval(lead.start_session(), tool="a")

    first = lead.get("approvals/?member=ada&limit=2")

    assert [each["tool"] for each in first["results"] + lead.all(first["next"])] == ["c", "b", "a"]
    assert [each["id"] for each in lead.all(f"approvals/?session={agent.id}&tool=a")] == [str(made[0].pk)]
    assert "state" in lead.refused("GET", "approvals/?state=pending")


def test_the_api_gives_numbers_as_they_were_written(ada):
    approval, text = stored_approval(ada.start_session()), '{"amount":0.10000000000000000001,"scale":1e999}'
    change(approval, sealed_arguments=vault.seal(text, approval.sealing_place))

    assert f'"arguments":{text}' in ada.request("GET", "approvals/").text


def test_a_notice_has_a_link_and_no_words_that_an_agent_chose(ada, settings):
    agent = ada.start_session(repo="acme/web", name="@everyone")
    approval = stored_approval(agent, tool="` <!channel> @here\nhttps://evil.example")
    settings.HUB_WEBHOOK_URL = ada.url

    # Rolled back, or a worker that has no webhook could take the notices.
    with transaction.atomic():
        announce(approval)
        for _ in range(MAX_NOTICES_A_MINUTE + 5):
            announce(stored_approval(agent))
        told = [job.arguments for job in Job.objects.filter(name="policy.post_notice").order_by("pk")]
        transaction.set_rollback(True)

    tool = "`????channel???here?https???evil.example`"
    text = f"An agent of ada on acme/web asks to call {tool} at linear, and waits for ada."
    assert told[0] == {"text": text, "link": f"{ada.url}/approvals/{approval.pk}/"}
    assert len(told) == MAX_NOTICES_A_MINUTE


def test_a_tried_call_is_announced_only_if_someone_else_must_say_yes(ada, settings):
    session, _ = start_trial(Repo.objects.get(name="acme/web"), "push", actor=ada.user)
    settings.HUB_WEBHOOK_URL = ada.url

    with transaction.atomic():
        announce(stored_approval(session))
        announce(stored_approval(session, approvers="maintainers"))
        told = [job.arguments for job in Job.objects.filter(name="policy.post_notice")]
        transaction.set_rollback(True)

    assert len(told) == 1 and "ada on acme/web asks to call `push` at linear, and waits for a maintainer" in str(told)
