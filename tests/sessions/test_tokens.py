"""A Session may have several tokens, which expire or are revoked one by one, and all end with it."""

import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from core.tokens import digest
from formats.refusal import Conflict
from sessions import tokens
from sessions.models import Session, SessionToken
from tests.support.agent import Agent
from tests.support.loopback import eventually
from tests.support.mcp_server import text_result
from tests.support.node import web


@pytest.fixture
def agent(hub, server):
    hub.set_up(server)
    return hub.start_session()


def with_another_token(agent, lifetime=None):
    return Agent(agent.url, agent.session | {"token": tokens.issue_token(Session.objects.get(pk=agent.id), lifetime)})


def heartbeat(agent):
    return web().post(f"{agent.url}/agent/heartbeat", headers={"Authorization": f"Bearer {agent.token}"}).status_code


def test_revoking_a_token_leaves_the_others_and_ending_the_session_ends_them_all(hub, agent):
    second, third = with_another_token(agent), with_another_token(agent)
    assert [each.call().error for each in (agent, second, third)] == [None] * 3

    tokens.revoke_token(SessionToken.objects.get(digest=digest(second.token)))

    eventually(lambda: second.call().status == 401)
    assert [each.call().error for each in (agent, third)] == [None] * 2
    hub.post(agent.path + "end/")
    assert [each.call().status for each in (agent, third)] == [401] * 2


@pytest.mark.slow
def test_an_expired_token_opens_nothing_and_loses_its_stream_but_its_call_finishes(hub, agent, server):
    may_answer = threading.Event()

    def answer_late(visit, message):
        visit.begin_stream()
        may_answer.wait(30)
        visit.event(text_result(message, "late"))
        visit.chunk(b"")

    server.on["tools/call"], server.on["GET"] = (
        answer_late,
        lambda visit, _: (visit.begin_stream(), may_answer.wait(30)),
    )
    brief = with_another_token(agent, timedelta(seconds=4))
    stream = brief.listen()
    call = brief.request(
        "POST", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}}, stream=True
    )

    assert (stream.status_code, stream.text) == (200, "")
    eventually(lambda: brief.rpc("ping").status == 401)
    assert (heartbeat(brief), agent.rpc("ping").status) == (401, 200)
    # A change has the open call authorized again.
    hub.patch("tiers/third-party/", {"calls_per_minute": 999})
    assert brief.rpc("ping").status == 401
    may_answer.set()
    assert "late" in call.text


def test_an_expired_token_does_not_wake_its_session(hub, agent):
    expired = with_another_token(agent, timedelta(0))
    hub.post(agent.path + "sleep/")

    assert expired.call().status == 401
    assert hub.get(agent.path)["state"] == "asleep"


def test_live_tokens_are_limited_and_long_expired_ones_are_deleted(agent, monkeypatch):
    monkeypatch.setattr(tokens, "MAX_LIVE_TOKENS", 2)
    for lifetime in (-tokens.KEEP_EXPIRED * 2, timedelta(0), timedelta(hours=1)):
        with_another_token(agent, lifetime)

    with pytest.raises(Conflict, match="2 tokens"):
        with_another_token(agent)
    tokens.delete_old_tokens()
    assert SessionToken.objects.count() == 3
    assert not SessionToken.objects.filter(expires_at__lt=timezone.now() - tokens.KEEP_EXPIRED).exists()
