"""Hosted servers and real clients, at the one URL and at their own. Nothing starts until a request needs it."""

import json
import os
from datetime import timedelta
from functools import cache

import pytest
from django.utils import timezone

from core.models import Job
from installations.models import Account
from tests.gateway.hosted.probes import ProbeClient, pids_showing, set_up_probe
from tests.interop.sdk_agent import LEGACY, MODERN, said, talk
from tests.support.hosted.hub import add_hosted, approve_hosted, set_up_hosted
from tests.support.hosted.registry import PROBE_JS, shared_registry
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.loopback import eventually
from tests.support.one_url import messages_of

pytestmark = needs_sandbox

# Speaks both eras and has a prompt. With BRITTLE set, it dies on server/discover as some legacy servers do.
_ADDITIONS = """
const capabilities = { tools: {}, logging: {}, prompts: { listChanged: true } };
const legacy = { ...methods, "prompts/list": () => ({ prompts: [{ name: "review" }] }) };
const modern = { resultType: "complete", ttlMs: 0, cacheScope: "private" };
for (const [name, method] of Object.entries(legacy))
  methods[name] = async (params) => ({ ...(await method(params)), ...(server.isModern && modern) });
methods["subscriptions/listen"] = () => new Promise(() => {});
methods.initialize = (params) => ({ ...legacy.initialize(params), capabilities });
methods["server/discover"] = () => {
  if (process.env.BRITTLE) process.exit(1);
  server.isModern = true;
  return { ...modern, supportedVersions: ["2026-07-28"], capabilities };
};
"""
ASKS = """
const messages = [{role: "user", content: {type: "text", text: "Zürich"}}];
const sampled = await server.ask("sampling/createMessage", {messages, maxTokens: 9});
const requestedSchema = {type: "object", properties: {name: {type: "string"}}};
const elicited = await server.ask("elicitation/create", {message: "Who?", requestedSchema});
return [sampled.result.content.text, elicited.result.content.name];
"""


@cache
def with_prompts():
    shared_registry().publish_npm("probe-with-prompts", files={"index.js": PROBE_JS + _ADDITIONS})
    return {"package": "probe-with-prompts"}


def no_check_is_due():
    return not Job.objects.filter(name="installations.check").exclude(state=Job.State.DONE).exists()


def urls_and_names(hub):
    return [(f"{hub.url}/gateway/probe", "run"), (f"{hub.url}/gateway/", "probe__run")]


def test_a_server_samples_and_elicits_through_the_sdks_client(hub):
    set_up_probe(hub)
    agent = hub.start_session()

    for url, name in urls_and_names(hub):
        result = talk(url, agent.token, "legacy", lambda client, name=name: client.call_tool(name, {"code": ASKS}))
        assert json.loads(said(result)) == ["The model read: Zürich", "Ada"]


@pytest.mark.slow
@pytest.mark.parametrize(("env", "own_version"), [({}, MODERN), ({"BRITTLE": "1"}, LEGACY)])
def test_the_sdks_modern_client_reaches_a_server_of_either_era(hub, env, own_version):
    set_up_hosted(hub, env=env, **with_prompts())

    for (url, name), version in zip(urls_and_names(hub), [own_version, MODERN], strict=True):

        async def work(client, name=name):
            assert name in [tool.name for tool in (await client.list_tools()).tools]
            return client.protocol_version, said(await client.call_tool(name, {"code": "return 6 * 7"}))

        assert talk(url, hub.start_session().token, "auto", work) == (version, "42")


@pytest.mark.parametrize("version", [LEGACY, MODERN])
def test_connecting_listing_and_listening_start_only_a_server_that_has_what_is_listed(hub, version):
    plain, prompting = f"plain-of-{os.getpid()}", f"prompting-of-{os.getpid()}"
    set_up_probe(hub, args=[plain])
    set_up_hosted(hub, name="Prompts", args=[prompting], **with_prompts())
    eventually(lambda: no_check_is_due() and not pids_showing(plain) and not pids_showing(prompting))
    Account.objects.update(checked_at=timezone.now() - timedelta(hours=1))
    checks = Job.objects.filter(name="installations.check").count()

    client = ProbeClient(hub.start_session(), at="", version=version)
    assert len(client.rpc("tools/list").message["result"]["tools"]) == 4
    assert client.rpc("resources/list").message["result"]["resources"] == []
    if version == MODERN:
        wanted = {"notifications": {"toolsListChanged": True, "promptsListChanged": True}}
        # The acknowledgement waits for the feeds.
        stream = client.rpc("subscriptions/listen", wanted, stream=True)
        next(messages := messages_of(stream))  # noqa: F841
    else:
        stream = client.request("GET", stream=True)
    assert client.rpc("resources/templates/list").message["result"]["resourceTemplates"] == []
    assert not pids_showing(plain) and not pids_showing(prompting)

    assert [each["name"] for each in client.rpc("prompts/list").message["result"]["prompts"]] == ["prompts__review"]
    assert pids_showing(prompting) and not pids_showing(plain)
    assert Job.objects.filter(name="installations.check").count() == checks
    stream.close()


@pytest.mark.slow
@pytest.mark.release
def test_a_modern_only_server_that_starts_after_clients_give_up_on_discover_is_reached_at_once(hub):
    slow = "delete methods.initialize; Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10500);"
    shared_registry().publish_npm("slow-modern", files={"index.js": PROBE_JS + _ADDITIONS + slow})
    server = add_hosted(hub, package="slow-modern")
    approve_hosted(hub, server)
    installation = hub.install(server=server["id"], name="Probe", values={})
    eventually(lambda: hub.get(installation["path"])["state"] == "ready", 120)

    for url, name in urls_and_names(hub):
        token = hub.start_session().token
        assert said(talk(url, token, "auto", lambda client, name=name: client.call_tool(name, {"code": "return 1"})))
    assert ProbeClient(hub.start_session(), at="", version=MODERN).value_of("return 2") == 2
