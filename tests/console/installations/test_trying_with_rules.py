import json
from datetime import timedelta

import pytest
from django.db.models import F

from sessions.approvals.sweeping import sweep
from sessions.models import Approval, Session
from sessions.tokens import issue_token
from sessions.trials import end_finished_trials
from tests.console.installations.test_trying import trying
from tests.gateway.legacy_sse.test_sse_transport import install as install_on_sse
from tests.support.approvals import approve, decider, deny, stored_approval, waiting_call
from tests.support.mcp_server import SseMcpServer
from tests.support.rules import annotated_tools, rule
from tests.support.visitor import Visitor

MAIN = {"argument-branch": "main", "argument-depth": "2"}


@pytest.fixture
def ruled(hub, server):
    server.tools = annotated_tools()
    return lambda *rules, **fields: hub.set_up(server, rules=list(rules), **fields)


def sent(server):
    return [json.loads(call.body)["params"]["arguments"] for call in server.calls]


def states():
    return [session.state for session in Session.objects.order_by("started_at")]


def test_a_denial_names_its_rule_and_keeps_the_input(hub, server, ruled):
    installation = ruled(rule("deny", "delete_*"), rule("deny", "push", when='args.branch == "main"'))

    page = trying(hub, installation, "push").press("Call the tool", **MAIN)

    assert "Rule 2 of Linear" in page.words and page.typed("argument-branch") == "main"
    assert "Rule 1 of Linear" in trying(hub, installation, "delete_issue").press("Call the tool").words
    assert server.calls == [] and states() == ["ended"] * 2


def test_someone_outside_the_users_is_told_so(hub, ruled):
    ada = hub.person("ada")
    installation = ruled()
    page = trying(ada, installation, "echo")
    hub.patch(installation["path"], {"users": {"members": ["operator"], "groups": []}})

    assert "ada is not among them" in page.press("Call the tool").words and page.each("main button.primary") == []


def test_a_member_confirms_their_own_call_and_it_runs_once(hub, server, ruled):
    ada = hub.person("ada")
    page = trying(ada, ruled(rule("ask", "push")), "push").press("Call the tool", **MAIN | {"argument-branch": "a"})
    page.press("Call the tool", **{"argument-branch": "ma\u200bin"})
    other_tab = Visitor(ada).open(page.page.select_one("[data-address]")["data-address"])
    assert page.each("#asked h2") == ["Confirm this call"] and page.each("#asked .invisible") and not server.calls

    assert "push ran" in page.press("Yes, run it once").words and page.typed("argument-depth") == "2"

    assert "This call has been sent" in other_tab.press("Yes, run it once").words
    assert sent(server) == [{"branch": "ma\u200bin", "depth": 2}] and states() == ["ended"] * 2
    rows = Approval.objects.values_list("state", "decider", "sealed_arguments")
    assert [(*row, bytes(sealed)) for *row, sealed in rows] == [("approved", "ada", b""), ("lapsed", "", b"")]


@pytest.mark.both_databases
def test_a_call_for_maintainers_waits_and_runs_when_the_member_comes_back(hub, server, ruled):
    ada, installation = hub.person("ada"), ruled(rule("ask", "push", approvers="maintainers"))
    page = trying(ada, installation, "push").press("Call the tool", **MAIN).press("Call the tool")
    assert page.each("#asked h2") == ["This call waits for a maintainer of acme"]
    assert page.each("#asked button") == ["Cancel the call"] and states() == ["running"]
    assert page.post(page.page.select_one("#asked")["action"], decision="run").status_code == 403

    approve(decider(hub), waiting_call(hub))
    Approval.objects.update(decided_at=F("decided_at") - timedelta(minutes=10))
    sweep()
    end_finished_trials()

    assert "push ran" in trying(ada, installation, "push").press("Run the call").words
    assert sent(server) == [{"branch": "main", "depth": 2}] and states() == ["ended"]


def test_a_yes_outlasts_a_try_that_could_not_reach_the_server(hub, server, ruled):
    page = trying(hub, ruled(rule("ask")), "push").press("Call the tool", **MAIN)
    server.guard = lambda visit: visit.answer(503) or True

    assert page.press("Yes, run it once").each("#result + .badge") != ["Succeeded"] and page.each("#result")
    server.guard = lambda visit: False

    assert "push ran" in page.press("Run the call").words and len(server.calls) == Approval.objects.count() == 1


def test_a_no_or_a_cancel_leaves_nothing_open_and_keeps_the_input(hub, server, ruled):
    page = trying(hub.person("ada"), ruled(rule("ask", approvers="maintainers")), "push").press("Call the tool", **MAIN)

    assert "ada cancelled the call" in page.press("Cancel the call").words
    page.press("Call the tool")
    deny(decider(hub), waiting_call(hub), "Not on a Friday.")
    page.open(page.page.select_one("[data-address]")["data-address"])
    end_finished_trials()

    assert "operator said no: Not on a Friday." in page.words and page.typed("argument-branch") == "main"
    assert states() == ["ended"] * 2 and hub.all("approvals/?state=waiting") == [] and server.calls == []


def test_only_ones_own_tried_call_can_be_run_and_from_one_page_at_a_time(hub, server, ruled):
    ada, installation = hub.person("ada"), ruled(rule("ask"))
    page = trying(ada, installation, "push").press("Call the tool")
    tried = Approval.objects.get()
    of_an_agent = stored_approval(ada.start_session(), installation_id=installation["id"])

    for person, approval in ((hub, tried.pk), (ada, of_an_agent.pk), (ada, "junk")):
        address = f"/mcp/{installation['path']}try/?approval={approval}"
        assert Visitor(person).post(address, decision="run").status_code == 404
    issue_token(tried.session)

    assert "being sent from another page" in page.press("Yes, run it once").response.text
    assert server.calls == [] and set(Approval.objects.values_list("state", flat=True)) == {"waiting"}


def test_a_call_to_a_legacy_sse_server_is_confirmed_too(hub, closing):
    hub.wait_until(installation := install_on_sse(hub, closing(SseMcpServer())))
    hub.patch(installation["path"], {"rules": [rule("ask")]})

    assert "echo ran" in trying(hub, installation, "echo").press("Call the tool").press("Yes, run it once").words
