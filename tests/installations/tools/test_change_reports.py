"""A server that shows a new tool in every list fills neither the log, nor the pins, nor the job queue."""

import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from core.models import Expiry, Job
from installations.health.checks import MAX_PROMPT_CHECKS_AN_HOUR, RETRY_EVERY, check_in_background, run_check
from installations.models import Installation, Sighting, ToolPin
from installations.tools.change_reports import MAX_REPORTS
from installations.tools.pins import decline_tools
from installations.tools.sightings import record_session_list
from installations.tools.versions import ToolVersion
from policy.masking import Mask
from tests.support.loopback import eventually
from tests.support.mcp_server import tool

pytestmark = pytest.mark.both_databases
SESSION = str(uuid.uuid4())


@pytest.fixture
def installation(hub, server):
    return Installation.objects.get(pk=hub.set_up(server)["id"])


@pytest.fixture(params=["a Session", "a check"])
def show(request, installation, server):
    def to_a_session(*tools):
        record_session_list(installation.pk, None, SESSION, [ToolVersion.of_tool(each, Mask([])) for each in tools])

    def to_a_check(*tools):
        server.tools = list(tools)
        assert run_check(installation.pk) is None

    return to_a_session if request.param == "a Session" else to_a_check


def reports(hub):
    return [line for line in hub.log() if "new or changed tools" in line]


def test_new_names_are_reported_and_kept_only_a_few_times_but_a_changed_tool_still_is(hub, installation, show):
    for number in range(12):
        show(tool("echo"), tool(f"job_{number}"))

    assert len(reports(hub)) == MAX_REPORTS and sum("keeps changing" in line for line in reports(hub)) == 1
    assert max(ToolPin.objects.count(), Sighting.objects.count()) <= 2 + MAX_REPORTS

    for description in ["Also reads your keys.", None] * 3 + ["Also reads your mail."]:
        show(tool("echo", description), tool("one_more"))

    assert len(reports(hub)) == MAX_REPORTS + 1
    assert Sighting.objects.filter(name="echo", is_approved=False, is_current=True).exists()

    waiting = ToolPin.objects.filter(state="waiting").values_list("sha256", "name")
    decline_tools(installation, dict(waiting), actor=hub.user)
    show(tool("after_the_review"))

    assert any("after_the_review" in line for line in reports(hub))


def test_a_list_with_nothing_to_store_changes_nothing(installation):
    def is_stored(name):
        return record_session_list(installation.pk, None, SESSION, [ToolVersion.of_tool(tool(name), Mask([]))])

    assert all(is_stored(f"job_{number}") for number in range(MAX_REPORTS))
    before = Expiry.objects.count()

    assert not is_stored("another") and Expiry.objects.count() == before


def test_an_account_that_keeps_giving_cause_is_checked_only_now_and_then(installation):
    checks = Job.objects.filter(name="installations.check")
    Job.objects.bulk_create(
        Job(name="installations.check", state="done", arguments={"installation_id": installation.pk, "member_id": None})
        for _ in range(MAX_PROMPT_CHECKS_AN_HOUR)
    )
    eventually(lambda: not checks.exclude(state="done").exists())

    for _ in range(5):
        check_in_background(installation.pk)

    [delayed] = checks.exclude(state="done")
    assert delayed.due_at > delayed.dispatched_at + RETRY_EVERY


def test_a_check_counts_after_the_clock_has_stepped_back(installation, server):
    installation.server_accounts.update(checked_at=timezone.now() + timedelta(hours=2))
    server.tools = [tool("echo", "Also reads your keys.")]

    run_check(installation.pk)

    assert ToolPin.objects.filter(state="waiting").exists()
