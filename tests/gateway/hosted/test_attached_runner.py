"""Nodes that share one `hubctl runner`, whose limits are small."""

import asyncio
import os

import pytest

from tests.gateway.hosted.probes import ProbeClient, pids_showing
from tests.gateway.hosted.test_one_url import with_prompts
from tests.gateway.one_url.test_in_process import URL, call, running, until
from tests.support.hosted.hub import set_up_hosted
from tests.support.hosted.runner import Runner
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.loopback import eventually
from tests.support.node import Node
from tests.support.one_url import MODERN, messages_of

pytestmark = [needs_sandbox, pytest.mark.slow]

TELLS = "setTimeout(() => server.send({method: 'notifications/message', params: {level: 'info', data: 'back'}}), 50)"


def test_idle_processes_stop_under_open_streams_and_nodes_share_them_up_to_the_limit(hub, closing, settings):
    marker = f"idling-of-{os.getpid()}"
    installation = set_up_hosted(hub, args=[marker], **with_prompts())
    runner = closing(Runner(HUB_RUNNER_IDLE_SECONDS="2", HUB_RUNNER_MAX_PER_SESSION="3"))
    node = closing(Node(HUB_PUBLIC_URL=hub.url, **runner.settings))
    agent = hub.start_session().through(node)
    clients = [ProbeClient(agent), ProbeClient(agent, at=""), ProbeClient(agent, at="", version=MODERN)]
    streams = [client.request("GET", stream=True) for client in clients[:2]]
    wanted = {"notifications": {"promptsListChanged": True}}
    streams.append(clients[2].rpc("subscriptions/listen", wanted, stream=True))
    assert [client.value_of("return 1") for client in clients] == [1, 1, 1]

    eventually(lambda: runner.running == 0 and not pids_showing(marker))

    for client, stream in zip(clients[:2], streams, strict=False):
        client.value_of(TELLS)
        assert next(messages_of(stream))["params"]["data"] == "back"

    # Busy processes are not stopped to make room.
    answers = [client.hanging_call() for client in clients]
    refused = agent.call(qualifier="probe")
    assert refused.error == "rate_limited" and "HUB_RUNNER_MAX_PER_SESSION" in refused.said
    assert hub.get(installation["path"])["state"] == "ready"

    async def through_another_node():
        async with running(agent) as (_, http):
            headers = {"Mcp-Session-Id": clients[0].headers["Mcp-Session-Id"]}
            seen = await http.post(f"{URL}probe", json=call("run", code="return server.seen"), headers=headers)
            assert seen.text.count("tools/call") == 3
            await asyncio.to_thread(node.kill)
            assert runner.running > 0
        await until(lambda: runner.running == 0 and not pids_showing(marker))

    settings.HUB_RUNNER_URL, settings.HUB_RUNNER_TOKEN = runner.settings.values()
    asyncio.run(through_another_node())
    assert len(answers) == 3 and node.errors == []
