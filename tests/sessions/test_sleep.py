"""Sleeping, waking and ending."""

from datetime import timedelta

import pytest
from django.utils import timezone

from sessions.models import Session
from sessions.tasks import tidy
from tests.support.loopback import eventually

pytestmark = pytest.mark.both_databases

MINUTE, IDLE, MONTH = timedelta(minutes=1), timedelta(minutes=15), timedelta(days=30)


def backdate(agent, **ages):
    """Before its first request, so that the Gateway has nothing of it in memory."""
    Session.objects.filter(pk=agent.id).update(**{field: timezone.now() - age for field, age in ages.items()})


@pytest.mark.parametrize("how", ["put to sleep", "idle"])
def test_a_request_wakes_a_session_and_it_takes_the_upgrade(hub, server, how):
    hub.set_up(server)
    agent = hub.start_session()
    if how == "idle":
        backdate(agent, last_seen_at=IDLE)
    else:
        agent.call()
        hub.post(agent.path + "sleep/")
    hub.stock(server.url + "/v2", "2.0.0")
    assert hub.get(agent.path)["state"] == "asleep"

    assert agent.call().said == "echo ran"

    awake = hub.get(agent.path)
    assert (awake["state"], awake["servers"][0]["pin"], server.calls[-1].path) == ("running", "2.0.0", "/mcp/v2")


def test_waking_pins_afresh_only_if_it_was_asleep(hub):
    hub.stock("https://mcp.linear.example/mcp")
    hub.install()
    agent = hub.start_session()
    hub.stock("https://mcp.linear.example/mcp", "2.0.0")

    pins = [hub.post(f"{agent.path}{verb}/")["servers"][0]["pin"] for verb in ["wake", "sleep", "wake"]]

    assert pins == ["1.0.0", "1.0.0", "2.0.0"]


def test_a_request_keeps_a_session_awake_and_at_its_revision(hub, server):
    hub.set_up(server)
    agent = hub.start_session()
    hub.stock(server.url + "/v2", "2.0.0")
    backdate(agent, last_seen_at=IDLE - MINUTE)

    agent.call()

    assert server.calls[0].path == "/mcp"
    eventually(lambda: Session.objects.get().last_seen_at > timezone.now() - MINUTE)


def test_thirty_days_asleep_end_a_session(hub):
    ages = [
        ("running", {"last_seen_at": IDLE - MINUTE}),
        ("asleep", {"last_seen_at": IDLE + MONTH - MINUTE}),
        ("asleep", {"slept_at": MONTH - MINUTE}),
        ("ended", {"last_seen_at": IDLE + MONTH}),
        ("ended", {"slept_at": MONTH}),
    ]
    agents = [(state, hub.start_session(), age) for state, age in ages]
    for _, agent, age in agents:
        backdate(agent, **age)

    for state, agent, _ in agents:
        assert hub.get(agent.path)["state"] == state
        assert agent.id in [each["id"] for each in hub.all(f"sessions/?state={state}")]
    for state, agent, _ in agents:
        assert agent.call().error == ("unauthorized" if state == "ended" else "not_installed")
    tidy()
    assert Session.objects.exclude(ended_at=None).count() == 2
    assert [entry["actor"] for entry in hub.all("changelog/") if entry["text"].startswith("ended")] == ["the Hub"] * 2


def test_an_ended_session_stays_ended_and_its_token_was_never_stored(hub):
    agent = hub.start_session()

    assert [hub.post(agent.path + "end/")["state"] for _ in range(2)] == ["ended"] * 2

    assert agent.call().status == 401
    for verb in ["restart", "sleep", "wake"]:
        assert "has ended" in hub.refused("POST", f"{agent.path}{verb}/", status=409)
    assert not hub.has_written(agent.token)
