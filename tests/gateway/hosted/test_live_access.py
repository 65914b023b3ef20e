"""A hosted server's process lives no longer than the access that it was started under, on any node."""

import pytest

from core.tokens import digest
from sessions.models import SessionToken
from tests.gateway.hosted.probes import KEY, ProbeClient, set_up_probe
from tests.support.hosted.hub import PROBE_ID, approve_hosted, hosted_draft
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.hub import REPO, SECRET
from tests.support.loopback import eventually
from tests.support.oauth_client import OAuthClient
from tests.support.one_url import messages_of

pytestmark = needs_sandbox


@pytest.mark.slow
@pytest.mark.both_databases
def test_each_withdrawal_kills_the_processes_of_every_node_with_no_call_open(hub, second_node):
    path = set_up_probe(hub, installation={"scope": "workspace", "workspace": "acme"})["path"]
    hub.post("repos/", {"name": "acme/api", "workspace": "acme"})
    bystander = ProbeClient(hub.start_session(repo="acme/api")).process()

    def after(withdraw):
        """The code of the next call."""
        client = ProbeClient(hub.person("member").start_session())
        processes = [client.process(), client.process(node=second_node)]
        withdraw(client.agent)
        eventually(lambda: not any(each.is_running for each in processes))
        return client.run("").error

    def approve():
        hub.endpoint = f"endpoints/{approve_hosted(hub, hub.get(f'servers/{PROBE_ID}/'))['id']}/"

    assert after(lambda agent: hub.post(agent.path + "end/")) == "unauthorized"
    assert after(lambda agent: hub.post(agent.path + "sleep/")) is None
    assert after(lambda _: hub.patch("workspaces/acme/", {"members": []})) == "unauthorized"
    assert after(lambda _: hub.post(path + "inherit/", {"repo": REPO, "on": False})) == "not_installed"
    assert bystander.is_running
    hub.post(path + "inherit/", {"repo": REPO, "on": True})
    hub.post("groups/", {"name": "sre", "members": ["member", "operator"]})
    hub.patch(path, {"users": {"groups": ["sre"]}})
    assert after(lambda _: hub.patch("groups/sre/", {"members": ["operator"]})) == "not_installed"
    assert bystander.is_running
    hub.patch(path, {"users": None})
    assert after(lambda _: hub.patch(hub.endpoint, {"release": []})) == "not_released"
    approve()
    assert after(lambda _: hub.delete(hub.endpoint)) == "not_approved"
    approve()
    assert after(lambda _: hub.patch(path, {"values": {"apiKey": None}})) == "needs_value"
    hub.patch(path, {"values": {"apiKey": SECRET}})
    assert after(lambda _: hub.delete(path)) == "not_installed"


@pytest.mark.parametrize("at", ["probe", ""])
def test_a_replaced_value_cuts_open_calls_and_the_same_mcp_session_goes_on_with_the_new_one(hub, second_node, at):
    installation = set_up_probe(hub)
    client = ProbeClient(hub.start_session(), at)
    process, answer = client.process(node=second_node), client.hanging_call(node=second_node)

    hub.patch(installation["path"], {"values": {"apiKey": "second-value-0123"}})

    assert client.value_of("return process.env.API_KEY.length") == 17
    said = answer()
    assert said.startswith("outcome_unknown") and "its values or its build changed" in said
    eventually(lambda: not process.is_running)
    assert client.value_of("return process.env.API_KEY.length", node=second_node) == 17


def test_after_a_host_is_removed_only_a_restarted_session_has_the_value(hub):
    installation = set_up_probe(hub, hosts=["localhost:1", "localhost:2"])
    client = ProbeClient(hub.start_session())
    process = client.process()

    approve_hosted(hub, hub.confirm(hosted_draft(hub, PROBE_ID, secrets=[KEY], hosts=["localhost:1"])))

    eventually(lambda: not process.is_running)
    assert client.run("").error == "restart_needed"
    hub.wait_until(installation)
    hub.post(client.agent.path + "restart/")
    assert ProbeClient(client.agent).value_of("return process.env.API_KEY.length") == len(SECRET)


def test_changes_that_take_nothing_away_leave_the_process_and_its_calls_alone(hub, server):
    installation, signed_in = set_up_probe(hub), OAuthClient(hub.url)
    client = ProbeClient(signed_in.sign_in(hub), at="")
    process = client.process()
    waits = "server.send({method: 'notifications/progress', params: {...params._meta, progress: 1}});"
    waits += "return await new Promise((resolve) => (server.go = resolve))"
    first = client.agent.token
    signed_in.refresh()
    client.agent = signed_in.agent()
    call = messages_of(client.run(waits, meta={"progressToken": 1}, stream=True))
    next(call)

    # The lease was opened under the first token, which the Hub deletes some time after it expires.
    assert SessionToken.objects.filter(digest=digest(first)).delete()[0]
    hub.patch(installation["path"], {"name": "Renamed"})
    hub.set_up(server)
    hub.delete(hub.endpoint)
    hub.patch("tiers/hosted/", {"deadline_seconds": 100})
    hub.post(hub.start_session().path + "end/")

    assert client.value_of("server.go('done'); return process.title") == process.title
    assert next(call)["result"]["content"][0]["text"] == '"done"'


def test_a_sleeping_session_keeps_its_stream_so_that_its_client_does_not_wake_it(hub):
    set_up_probe(hub)
    client = ProbeClient(hub.start_session())
    process, stream = client.process(), client.request("GET", stream=True)

    hub.post(client.agent.path + "sleep/")

    eventually(lambda: not process.is_running)
    assert hub.get(client.agent.path)["state"] == "asleep"
    client.value_of("setTimeout(() => server.send({method: 'notifications/tools/list_changed'}), 50)")
    assert next(messages_of(stream))["method"] == "notifications/tools/list_changed"
