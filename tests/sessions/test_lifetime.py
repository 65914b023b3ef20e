"""Sessions that end at a set time, which no change announces."""

from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from formats.lifetimes import read_lifetime
from formats.refusal import Refusal
from sessions.models import Session
from sessions.tasks import end_out_of_time
from tests.support.hub import REPO
from tests.support.lifetimes import end_in_a_moment
from tests.support.node import web
from tests.support.one_url import OneUrlClient


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("90s", 90), ("1H30m", 5400), ("7 days", 604_800)])
def test_a_lifetime_is_read_as_people_type_it(text, seconds):
    assert read_lifetime(text) == seconds


@pytest.mark.parametrize("text", ["", "0", "-5m", "1.5h", "1h30", "2 months", "5ms", "367d", "9" * 5000], ids=len)
def test_any_other_is_refused(text):
    with pytest.raises(Refusal):
        read_lifetime(text)


def test_restart_and_waking_leave_the_end_where_it_was(hub):
    agent = hub.start_session(repo=REPO, lifetime_seconds=5400)
    started_at, ends_at = (datetime.fromisoformat(agent.session[name]) for name in ("started_at", "ends_at"))

    later = [hub.post(f"{agent.path}{verb}/") for verb in ["restart", "sleep", "wake"]]

    assert ends_at - started_at == timedelta(minutes=90)
    assert {(each["ends_at"], each["lifetime_seconds"]) for each in later} == {(agent.session["ends_at"], 5400)}
    assert any("(for 1 hour 30 minutes)" in e["text"] for e in hub.all("changelog/"))
    assert (hub.start_session().session["ends_at"], hub.post(agent.path + "end/")["state"]) == (None, "ended")
    assert not any("time was up" in each["text"] for each in hub.all("changelog/"))


@pytest.mark.both_databases
def test_it_has_ended_for_every_reader_before_the_sweep_writes_that_down(hub):
    over, asleep, timed = (hub.start_session(repo=REPO, lifetime_seconds=3600) for _ in range(3))
    endless, ends_at = hub.start_session(), timezone.now() - timedelta(seconds=5)
    hub.post(asleep.path + "sleep/")
    Session.objects.filter(pk__in=[over.id, asleep.id]).update(ends_at=ends_at)

    in_state = {state: {each["id"] for each in hub.all(f"sessions/?state={state}")} for state in Session.State.values}

    assert in_state == {"running": {timed.id, endless.id}, "asleep": set(), "ended": {over.id, asleep.id}}
    for agent in (over, asleep):
        assert (hub.get(agent.path)["state"], agent.call().status) == ("ended", 401)
        heartbeat = hub.post(timed.path + "launch/")["heartbeat_url"]
        assert web().post(heartbeat, headers={"Authorization": f"Bearer {agent.token}"}).status_code == 401
        for verb in ["restart", "wake", "launch", "github-tokens"]:
            assert "its time was up" in hub.refused("POST", f"{agent.path}{verb}/", status=409)
    end_out_of_time()
    assert list(Session.objects.exclude(ended_at=None).values_list("ended_at", flat=True)) == [ends_at] * 2
    assert [each["actor"] for each in hub.all("changelog/") if "time was up" in each["text"]] == ["the Hub"] * 2


@pytest.mark.parametrize(("qualifier", "tool"), [("linear", "echo"), ("", "linear__echo")])
def test_its_open_call_is_cut_on_another_node(hub, second_node, server, qualifier, tool):
    hub.set_up(server)
    agent = hub.start_session().through(second_node)
    server.on["tools/call"] = lambda visit, _: (end_in_a_moment(agent), visit.wait_until_the_caller_leaves())

    told = agent.call(tool, qualifier=qualifier)

    assert told.error == "unauthorized" and "may have taken effect" in told.said
    assert (agent.call(tool, qualifier=qualifier).status, len(server.calls)) == (401, 1)


def test_its_stream_ends(hub):
    agent = hub.start_session()
    stream = OneUrlClient(agent).request("GET", stream=True)
    assert stream.status_code == 200

    end_in_a_moment(agent)

    assert "result" not in stream.text and agent.call().status == 401
