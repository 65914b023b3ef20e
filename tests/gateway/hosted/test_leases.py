"""What the Gateway makes of a runner's every answer. It runs in the test's own process, with a stand-in runner."""

import asyncio
import json
from datetime import timedelta

import pytest
from django.utils import timezone

from core.tokens import digest
from formats.hosted.runner_api import FAULT_HEADER, KEY_HEADER, LEASE_PATH
from gateway.cache import store
from gateway.hosted import lease
from gateway.models import Call
from sessions.models import SLEEPS_AFTER, Session
from tests.gateway.hosted.probes import set_up_probe
from tests.gateway.one_url.test_in_process import URL, call, running, until
from tests.gateway.rules.held import NOW, ask_about
from tests.support.approvals import approve, waiting_call
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.hub import SECRET
from tests.support.loopback import LoopbackServer
from tests.support.mcp_server import text_result

pytestmark = needs_sandbox

TOKEN = "the-token-of-the-stand-in-runner-0123"


class StandInRunner(LoopbackServer):
    """`on_lease` and `on_call` are queues of functions that answer one request each in an unusual way."""

    def __init__(self):
        super().__init__()
        self.launches, self.calls, self.open_leases, self.on_lease, self.on_call = [], [], set(), [], []

    def handle(self, visit):
        is_lease = visit.path == LEASE_PATH
        (self.launches if is_lease else self.calls).append(json.loads(visit.body))
        if unusual := self.on_lease if is_lease else self.on_call:
            unusual.pop(0)(visit)
        elif is_lease:
            self.hold(visit)
        else:
            visit.answer(200, text_result(json.loads(visit.body), "ran"), {KEY_HEADER: visit.headers[KEY_HEADER]})

    def hold(self, visit, event=None):
        self.open_leases.add(visit)
        try:
            visit.begin_stream("application/x-ndjson")
            visit.chunk(json.dumps(event or {"kind": "ready"}).encode() + b"\n")
            visit.wait_until_the_caller_leaves()
        finally:
            self.open_leases.remove(visit)


def fault(name, sentence="It is so."):
    return lambda visit: visit.answer(503, sentence.encode(), {FAULT_HEADER: name})


@pytest.fixture
def runner(hub, closing, settings):
    made = closing(StandInRunner())
    made.installation = set_up_probe(hub, installation={"allowed_tools": ["echo"]})
    settings.HUB_RUNNER_URL, settings.HUB_RUNNER_TOKEN = made.origin, TOKEN
    return made


async def echo(http, name="echo", **options):
    response = await http.post(f"{URL}probe", json=call(name), **options)
    return response.json()["result"]["content"][0]["text"]


def test_callers_share_one_lease_and_only_no_lease_sends_a_request_again(hub, runner, monkeypatch):
    agent = hub.start_session()

    async def scenario():
        async with running(agent) as (gateway, http):
            assert (await echo(http, "run")).startswith("tool_denied") and runner.seen == []
            assert await asyncio.gather(*(echo(http) for _ in range(5))) == ["ran"] * 5
            assert [launch["values"] for launch in runner.launches] == [{"apiKey": SECRET}]

            runner.on_call = [fault("no_lease")]
            assert await echo(http) == "ran"
            assert (len(runner.launches), len(runner.calls)) == (2, 7)

            # A warm call needs no thread, and so makes no query.
            monkeypatch.setattr(gateway.cache, "threads", None)
            monkeypatch.setattr(gateway.process.leases, "_reading", None)
            forged = await http.post(f"{URL}probe", json=call("echo"), headers={KEY_HEADER: "another's"})
            assert "ran" in forged.text and KEY_HEADER not in forged.headers
            await until(lambda: len(runner.open_leases) == 1)
        await until(lambda: not runner.open_leases)

    asyncio.run(scenario())

    assert len({(seen.headers[KEY_HEADER], seen.headers["Authorization"]) for seen in runner.seen}) == 1
    assert not any(SECRET in f"{seen.headers}" for seen in runner.seen)


def test_each_failure_says_whether_the_call_may_have_run_and_names_no_address(hub, runner):
    def failed(name):
        return lambda visit: runner.hold(visit, {"kind": "failed", "fault": name, "text": f"It said {SECRET}."})

    def status(number):
        return lambda visit: visit.answer(number, runner.origin.encode(), {"Location": runner.origin})

    cases = [
        ("on_lease", status(401), "unreachable", "HUB_RUNNER_TOKEN"),
        ("on_lease", failed("no_sandbox"), "unreachable", "is unavailable. It said [masked]"),
        ("on_lease", lambda visit: visit.answer(200, b"<html>\n"), "unreachable", "dropped the connection"),
        ("on_lease", lambda visit: visit.hang_up(), "unreachable", "could not be reached"),
        ("on_call", status(401), "unreachable", "HUB_RUNNER_TOKEN"),
        ("on_call", status(302), "unreachable", "answered HTTP 302"),
        ("on_call", fault("cannot_start"), "unreachable", "is unavailable. It is so"),
        ("on_call", fault("backing_off"), "unreachable", "is unavailable"),
        ("on_call", fault("died"), "outcome_unknown", "may have taken effect"),
        ("on_call", status(502), "outcome_unknown", "answered HTTP 502"),
        ("on_call", lambda visit: visit.hang_up(), "outcome_unknown", "dropped the connection"),
    ]
    agent = hub.start_session()

    async def scenario():
        async with running(agent) as (gateway, http):
            failures = []
            gateway.process.health.note_failure = lambda _, failure: failures.append(failure.sentence)
            for queue, answer, code, words in cases:
                getattr(runner, queue).append(answer)
                said = await echo(http)
                assert said.startswith(code) and words in said, said
                assert "hosted:" not in said and str(runner.port) not in said
            runner.on_call = [fault("too_many", "A Session may run 2 servers.")]
            assert "A Session may run 2 servers" in await echo(http)
            assert len(failures) == len(cases) and not any("hosted:" in each for each in failures)

    asyncio.run(scenario())

    assert len(runner.calls) == 8
    recorded = Call.objects.filter(session_id=agent.id).order_by("id").values_list("outcome", flat=True)
    assert list(recorded) == [*(code for _, _, code, _ in cases), "rate_limited"]


def test_a_change_that_lands_while_a_lease_is_being_opened_is_not_missed(hub, runner):
    agent, path = hub.start_session(), runner.installation["path"]

    def replace_during_the_build(visit):
        hub.patch(path, {"values": {"apiKey": "third-value-01234"}})
        runner.hold(visit, {"kind": "heartbeat"})

    async def scenario():
        async with running(agent) as (gateway, http):
            runner.on_lease = [replace_during_the_build]
            assert await echo(http) == "ran"
            assert [each["values"]["apiKey"] for each in runner.launches] == [SECRET, "third-value-01234"]
            await until(lambda: len(runner.open_leases) == 1)

            # This request was authorized before a change that the cache has already dealt with.
            session, route = await gateway.cache.route(digest(agent.token), "probe")
            await asyncio.to_thread(hub.post, agent.path + "end/")
            await until(lambda: not runner.open_leases)
            with pytest.raises(lease.Revoked):
                await gateway.process.leases.ready(session, "probe", route, route.verdict)

    asyncio.run(scenario())

    assert (len(runner.launches), len(runner.calls)) == (2, 1)


def test_a_call_whose_lease_is_revoked_keeps_its_one_yes_unless_it_is_refused(hub, runner):
    path = runner.installation["path"]
    ask_about(hub, runner.installation, "echo")
    agent = hub.start_session()

    def during_the_build(*changes):
        def answer(visit):
            for change in changes:
                hub.patch(path, change)
            runner.hold(visit, {"kind": "heartbeat"})

        return [answer]

    async def ask_and_approve(http):
        assert (await echo(http, headers=NOW)).startswith("approval_pending")
        await asyncio.to_thread(lambda: approve(hub, waiting_call(hub)))

    async def scenario():
        async with running(agent) as (_, http):
            await ask_and_approve(http)
            runner.on_lease = during_the_build({"allowed_tools": ["other"]}, {"values": {"apiKey": "second-value-012"}})
            assert (await echo(http, headers=NOW)).startswith("tool_denied") and not runner.calls

        await asyncio.to_thread(hub.patch, path, {"allowed_tools": ["echo"]})
        async with running(agent) as (_, http):
            runner.on_lease = during_the_build({"values": {"apiKey": "third-value-01234"}})
            assert await echo(http, headers=NOW) == "ran"
            assert (await echo(http, headers=NOW)).startswith("approval_pending")

    asyncio.run(scenario())

    assert (len(runner.launches), len(runner.calls)) == (3, 1)
    states = [(each["state"], bool(each["spent_at"])) for each in hub.all("approvals/")]
    assert states == [("waiting", False), ("approved", True)]


def test_a_lease_ends_when_the_runner_is_silent_the_cache_is_not_trusted_or_the_session_dozes_off(
    hub, runner, monkeypatch
):
    agent = hub.start_session()

    async def scenario():
        async with running(agent) as (gateway, http):
            with monkeypatch.context() as patched:
                patched.setattr(lease, "SILENT_AFTER_SECONDS", 1)
                runner.on_call = [lambda visit: visit.wait_until_the_caller_leaves()]
                said = await echo(http)
                assert said.startswith("outcome_unknown") and "stopped answering" in said
            await until(lambda: not runner.open_leases)

            assert await echo(http) == "ran"
            with monkeypatch.context() as patched:
                patched.setattr(store, "TRUSTED_FOR_SECONDS", 0)
                await until(lambda: not runner.open_leases)

            assert await echo(http) == "ran"
            nearly_asleep = timezone.now() - SLEEPS_AFTER + timedelta(seconds=0.3)
            await asyncio.to_thread(Session.objects.filter(pk=agent.id).update, last_seen_at=nearly_asleep)
            gateway.cache.expire({Session(pk=agent.id).cache_subject})
            await until(lambda: not runner.open_leases)

    asyncio.run(scenario())
