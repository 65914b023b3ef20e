"""A server that is stuck holds up nobody else: their work ends while it is still stuck."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from core.jobs.per_party_pool import MAX_THREADS
from hub.http.django_app import MAX_AT_ONCE
from plugins.models import Plugin
from tests.hub.support import scrape, total
from tests.support.loopback import eventually
from tests.support.marketplace import plugin
from tests.support.mcp_server import McpServer
from tests.support.packages import NO_AUTH
from tests.support.team import Team

pytestmark = pytest.mark.slow

# More than any pool of threads or connections holds by default.
STUCK_CALLS = 120


@pytest.fixture
def is_over():
    yield (over := threading.Event())
    over.set()


@pytest.fixture
def slow(hub, agent, closing):
    server = closing(McpServer())
    hub.stock(server.url, name="slow", auth=NO_AUTH)
    hub.approve(server.origin)
    return server


@pytest.mark.parametrize("fault", ["stalls", "drips"])
def test_calls_and_requests_go_on_beside_a_server_that(hub, agent, slow, is_over, fault):
    def be_stuck(visit, _):
        if fault == "drips":
            visit.begin_stream("application/json")
            while not is_over.wait(0.2):
                visit.chunk(b" ")
        is_over.wait()
        visit.hang_up()

    hub.wait_until(hub.install(server="slow", name="Slow"))
    both, slow.on["tools/call"] = hub.start_session(), be_stuck

    with ThreadPoolExecutor(STUCK_CALLS) as threads:
        try:
            stuck = [threads.submit(both.call, qualifier="slow") for _ in range(STUCK_CALLS)]
            eventually(lambda: len(slow.calls) == STUCK_CALLS)

            assert {each.call().error for each in (both, agent, hub.start_session())} == {None}
            assert both.rpc("ping", qualifier="slow").error is None
            eventually(lambda: total(scrape(hub.node), "hub_gateway_open_calls") == STUCK_CALLS)
            assert not any(call.done() for call in stuck)
        finally:
            is_over.set()

    eventually(lambda: total(scrape(hub.node), "hub_gateway_open_calls") == 0)
    assert len(slow.calls) == STUCK_CALLS


@pytest.mark.services
def test_other_jobs_run_while_a_server_stalls_the_checks_of_its_many_installations(hub, agent, server, slow, is_over):
    slow.guard = lambda _: is_over.wait(60) and False
    stalled = [hub.install(server="slow", name=f"Slow {number}") for number in range(MAX_THREADS)]
    eventually(lambda: slow.seen)

    hub.wait_until(hub.install(name="Second", values={"apiKey": "another-key"}))

    assert {hub.get(each["path"])["state"] for each in stalled} == {"checking"}
    is_over.set()
    for each in stalled:
        hub.wait_until(each)


def test_the_api_goes_on_while_more_sessions_than_it_serves_at_once_wait_for_a_git_host(hub, closing, is_over):
    team = closing(Team(hub))
    team.has({"kit": plugin()}, follow=True)
    answer, before = team.host.handle, Plugin.objects.get().reads_asked
    team.host.handle = lambda visit: is_over.wait(60) and answer(visit)

    with ThreadPoolExecutor(MAX_AT_ONCE + 5) as threads:
        starts = [threads.submit(hub.start_session)]
        # Only a start that comes after the read has begun asks for another, and so shows that it has arrived.
        eventually(lambda: Plugin.objects.get().reads_begun > before)
        starts += [threads.submit(hub.start_session) for _ in range(MAX_AT_ONCE + 4)]
        eventually(lambda: Plugin.objects.get().reads_asked > before + 1)
        for _ in range(10):
            hub.get("me/")
        assert not any(start.done() for start in starts)
        is_over.set()

    assert len({start.result().id for start in starts}) == len(starts)
