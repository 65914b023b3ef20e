"""The HTTP+SSE transport of MCP 2024-11-05."""

import asyncio
import json

import httpx2
import pytest
from mcp import Client
from mcp.client.sse import sse_client

from packages.models import Revision
from tests.interop import sdk_server
from tests.interop.sdk_agent import said
from tests.support.hub import SECRET
from tests.support.loopback import eventually
from tests.support.mcp_server import McpServer, SseMcpServer, tool
from tests.support.packages import NO_AUTH

pytestmark = pytest.mark.slow


def install(hub, server, endpoint=None, **fields):
    hub.stock(server.url, **fields)
    # Only a plugin can ask for this transport, so a package's Revision is given it behind the services' backs.
    manifest = Revision.objects.get().manifest
    Revision.objects.update(manifest=manifest | {"mcp": manifest["mcp"] | {"transport": "sse"}})
    hub.endpoint = f"endpoints/{hub.approve(server.origin, **endpoint or {})['id']}/"
    return hub.install(values={} if fields else {"apiKey": SECRET})


class Line:
    """An agent's open stream, and its POSTs, which go to `poster`'s node."""

    def __init__(self, agent, poster=None):
        self._response, self._poster, self._id = agent.listen(), poster or agent, 0
        self._lines = (line[5:].strip() for line in self._response.iter_lines(None) if line.startswith(b"data:"))
        self.url = next(self._lines).decode()
        self.to = self.url.removeprefix("/gateway/")

    def send(self, method, params=None):
        self._id += 1
        body = {"jsonrpc": "2.0", "id": self._id, "method": method, "params": params or {}}
        return self._poster.post(body, qualifier=self.to)

    def hear(self):
        return json.loads(next(self._lines))

    def rest(self):
        return [json.loads(line) for line in self._lines]

    def ask(self, method, params=None):
        assert self.send(method, params).status == 202
        answer = self.hear()
        assert answer["id"] == self._id
        return answer

    def call(self, name="echo"):
        return text_of(self.ask("tools/call", {"name": name}))

    def close(self):
        self._response.close()


def text_of(answer):
    return answer["result"]["content"][0]["text"]


def never_answer(visit, _):
    visit.answer(202)


def outcomes(hub, agent, count):
    def recorded():
        calls = [call for call in hub.all(f"calls/?session={agent.id}") if call["tool"]]
        return len(calls) >= count and calls

    return sorted((call["tool"], call["outcome"]) for call in eventually(recorded))


@pytest.fixture
def server(closing):
    return closing(SseMcpServer())


@pytest.fixture
def installation(hub, server):
    installation = install(hub, server)
    hub.wait_until(installation)
    return installation


@pytest.fixture(params=["one node", "two nodes"])
def line(request, agent, closing):
    """With two nodes, one holds the stream and the other takes the POSTs."""
    streaming = agent if request.param == "one node" else agent.through(request.getfixturevalue("second_node"))
    return closing(Line(streaming, agent))


def test_an_answer_with_a_long_id_is_matched_to_its_request(hub, agent, closing):
    line = closing(Line(agent))

    agent.post(
        {"jsonrpc": "2.0", "id": "z" * 300, "method": "tools/call", "params": {"name": "echo"}}, qualifier=line.to
    )

    assert text_of(line.hear()) == "echo ran" and outcomes(hub, agent, 1) == [("echo", "ok")]


def test_the_official_client_and_server_work_through_the_gateway(hub):
    progress = []

    async def hear(step, total, message):
        progress.append(step)
        server.progress_heard.release()

    def http(headers=None, **_):
        return httpx2.AsyncClient(headers=headers, trust_env=False, timeout=30)

    async def work():
        headers = {"Authorization": f"Bearer {agent.token}"}
        streams = sse_client(agent.session["servers"][0]["url"], headers, httpx_client_factory=http)
        async with asyncio.timeout(30), Client(streams, mode="legacy") as client:
            assert [each.name for each in (await client.list_tools()).tools] == ["count"]
            denied = await client.call_tool("greet", {})
            assert denied.is_error and denied.content[0].text.startswith("tool_denied: ")
            assert said(await client.call_tool("count", {"to": 2}, progress_callback=hear)) == "Counted to 2."

    with sdk_server.running(sse=True) as server:
        installation = install(hub, server)
        hub.wait_until(installation)
        hub.patch(installation["path"], {"allowed_tools": ["count"]})
        agent = hub.start_session()
        asyncio.run(work())

    assert progress == [1, 2]
    assert sorted(each["name"] for each in hub.all(installation["path"] + "tools/")) == ["count", "greet", "muse"]
    assert outcomes(hub, agent, 2) == [("count", "ok"), ("greet", "tool_denied")]


@pytest.mark.both_databases
def test_policy_holds_and_its_denials_arrive_on_the_stream(hub, installation, agent, server, line):
    assert line.call() == "echo ran"
    assert server.calls[0].headers["Authorization"] == f"Bearer {SECRET}" and not server.saw(agent.token)

    server.tools = [tool("echo"), tool("delete_issue", "Changed.")]
    assert line.ask("tools/list")["result"]["tools"] == [tool("echo")]
    eventually(lambda: "changed" in str(hub.all(installation["path"] + "tools/")))
    eventually(lambda: line.call("delete_issue").startswith("tool_drift: "))

    stream = next(each for name, each in server.streams.items() if name in server.calls[0].path)
    stream.put({"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": SECRET}})
    assert line.hear()["params"] == {"data": "[masked]"}

    server.on["tools/call"] = lambda visit, _: visit.answer(404)
    assert line.call().startswith("unreachable: ")
    server.on["tools/call"] = lambda visit, _: visit.hang_up()
    assert line.call().startswith("outcome_unknown: ")

    hub.patch(hub.endpoint, {"calls_per_minute": 1})
    assert line.ask("ping")["result"] == {}
    assert line.call().startswith("rate_limited: ")
    eventually(lambda: ("echo", "rate_limited") in outcomes(hub, agent, 5))


@pytest.mark.both_databases
def test_a_calls_record_waits_for_its_answer_on_the_stream(hub, agent, server, line):
    def fail(visit, asked):
        stream = server.streams[visit.path.rpartition("=")[2]]
        stream.put({"jsonrpc": "2.0", "id": asked["id"], "result": {"content": [], "isError": True}})
        visit.answer(202)

    assert line.call() == "echo ran"
    server.on["tools/call"] = fail
    line.ask("tools/call", {"name": "echo"})
    server.on["tools/call"] = never_answer
    line.send("tools/call", {"name": "echo"})
    line.close()

    assert outcomes(hub, agent, 3) == [("echo", "ok"), ("echo", "outcome_unknown"), ("echo", "tool_error")]


def test_only_a_call_with_no_answer_is_told_of_its_deadline(hub, server, line):
    hub.patch(hub.endpoint, {"deadline_seconds": 1})
    assert line.call() == "echo ran"
    server.on["tools/call"] = never_answer

    assert line.call().startswith("outcome_unknown: ")


@pytest.mark.parametrize("code", ["unauthorized", "outcome_unknown"])
def test_the_end_of_the_stream_answers_the_calls_that_wait(hub, agent, server, closing, code):
    line, server.on["tools/call"] = closing(Line(agent)), never_answer
    line.send("tools/call", {"name": "echo"})

    hub.post(agent.path + "end/") if code == "unauthorized" else server.last_stream.put(None)

    [told] = [text_of(answer) for answer in line.rest() if answer["id"]]
    assert told.startswith(code) and "may have taken effect" in told
    assert outcomes(hub, agent, 1) == [("echo", code)]


def test_a_message_url_hides_the_servers_and_serves_one_session_at_one_revision(hub, agent, server, closing):
    server.message_url = f"{server.origin}/mcp/{SECRET}"
    line = closing(Line(agent))
    assert line.url.startswith("/gateway/linear?message=") and SECRET not in line.url
    assert line.call() == "echo ran" and server.calls[0].path.startswith(f"/mcp/{SECRET}?stream=")

    altered = line.to[:30] + line.to[30:].swapcase()
    refused = [hub.start_session().call(qualifier=line.to), agent.call(qualifier=altered)]
    refused += [agent.call(qualifier=f"linear?message={junk}") for junk in ("", "a", line.to.partition("=")[2][:8])]
    assert {(reply.status, reply.error) for reply in refused} == {(404, "bad_request")}
    # A client that tries Streamable HTTP first falls back on this status.
    assert agent.rpc("initialize").status == 405

    hub.add(server.url, "1.1.0")
    hub.post(agent.path + "restart/")
    assert line.rest() == []
    assert (line.send("tools/call", {"name": "echo"}).status, len(server.calls)) == (404, 1)


def test_a_message_url_on_another_origin_is_refused(hub, installation, agent, server, closing):
    elsewhere = closing(McpServer())
    server.message_url = elsewhere.url

    [answer] = Line(agent).url.splitlines()
    hub.post(installation["path"] + "check/")

    assert json.loads(answer)["error"]["data"]["hubError"] == "redirected"
    assert "another origin" in eventually(lambda: hub.get(installation["path"])["problems"])[0]
    assert elsewhere.seen == []


def test_the_hubs_identity_goes_only_to_a_message_url_that_it_is_lent_to(hub, server, closing):
    lent = {"auth": "workload_identity", "workspaces": ["acme"], "paths": ["/mcp"], "tools": ["*"]}
    server.message_url = "/admin"
    installation = install(hub, server, lent, auth=NO_AUTH)

    assert "to the path /admin" in eventually(lambda: hub.get(installation["path"])["problems"])[0]
    assert {seen.method for seen in server.seen} == {"GET"}

    hub.patch(hub.endpoint, {"paths": ["/mcp", "/admin"]})
    hub.wait_until(installation)
    line = closing(Line(hub.start_session()))
    assert line.call() == "echo ran"
    hub.patch(hub.endpoint, {"paths": ["/mcp"]})
    assert (line.send("tools/call", {"name": "echo"}).error, len(server.calls)) == ("not_approved", 1)


@pytest.mark.parametrize(("method", "status", "problem"), [("GET", 401, "credentials"), ("POST", 500, "HTTP 500")])
def test_a_check_says_why_it_failed(hub, server, method, status, problem):
    server.guard = lambda visit: visit.command == method and not visit.answer(status)

    installation = install(hub, server)

    assert problem in eventually(lambda: hub.get(installation["path"])["problems"])[0]
