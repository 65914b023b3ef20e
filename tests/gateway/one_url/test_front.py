"""The one URL as an MCP server: what each revision prescribes of handshakes, headers, statuses and batches."""

import json

from tests.gateway.one_url.servers import notification, streams
from tests.support.agent import Reply, events
from tests.support.loopback import eventually
from tests.support.node import web
from tests.support.one_url import MODERN, OneUrlClient

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"


def failure(reply):
    return reply.status, reply.message["error"]["code"]


def test_handshakes_agree_on_a_revision_and_ask_no_server(agent, server):
    server.seen.clear()
    for offered in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2025-01-01", MODERN]:
        reply = agent.rpc("initialize", {"protocolVersion": offered}, qualifier="")
        agreed = offered if offered not in ("2025-01-01", MODERN) else "2025-11-25"
        assert reply.message["result"]["protocolVersion"] == agreed
    assert OneUrlClient(agent).rpc("ping").message["result"] == {}

    found = OneUrlClient(agent, MODERN).rpc("server/discover")

    result = found.message["result"]
    assert (result["supportedVersions"][0], result["resultType"], result["cacheScope"]) == (
        MODERN,
        "complete",
        "private",
    )
    assert "tools" in result["capabilities"] and result["ttlMs"] >= 0 and "Mcp-Session-Id" not in found.headers
    assert not server.seen


def test_it_is_served_without_the_slash_and_only_with_a_token(hub, agent):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    for path in ["/gateway", "/gateway/"]:
        served = web().post(hub.url + path, json=ping, headers={"Authorization": f"Bearer {agent.token}"})
        refused = web().post(hub.url + path, json=ping)
        assert (served.status_code, served.history, served.json()["result"]) == (200, [], {})
        assert refused.status_code == 401 and "resource_metadata" in refused.headers["WWW-Authenticate"]


def test_a_modern_request_gets_the_statuses_and_codes_that_its_revision_prescribes(agent, server):
    client, later = OneUrlClient(agent, MODERN), "2099-01-01"

    assert failure(client.post({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})) == (400, -32602)
    assert failure(client.call(meta={"io.modelcontextprotocol/clientCapabilities": None})) == (400, -32602)
    assert failure(client.call(meta={"io.modelcontextprotocol/logLevel": "loud"})) == (400, -32602)
    for name, value in [("Mcp-Method", "ping"), ("Mcp-Name", "echo"), ("MCP-Protocol-Version", "2025-11-25")]:
        assert failure(client.call(headers={name: value})) == (400, -32020)
        assert failure(client.call(headers={name: None})) == (400, -32020)
    unsupported = client.call(meta={VERSION_KEY: later}, headers={"MCP-Protocol-Version": later}, request_id="mine")
    assert (*failure(unsupported), unsupported.message["id"]) == (400, -32022, "mine")
    data = unsupported.message["error"]["data"]
    assert data["requested"] == later and MODERN in data["supported"]
    for gone in ["ping", "initialize", "logging/setLevel", "no/such"]:
        assert failure(client.rpc(gone)) == (404, -32601)
    assert [client.request(method).status_code for method in ("GET", "DELETE")] == [405, 405]
    assert client.post({"jsonrpc": "2.0", "id": 1, "result": {}}).status == 400
    assert client.notify("notifications/whatever").status == 202
    assert not server.calls


def test_a_legacy_request_gets_the_statuses_and_codes_that_its_revision_prescribes(hub, agent, server):
    client, other = OneUrlClient(agent), OneUrlClient(hub.start_session())
    own_id = client.headers["Mcp-Session-Id"]

    for method in ["no/such", "server/discover", "GET", "DELETE"]:
        assert failure(client.rpc(method)) == (200, -32601)
    assert client.call(headers={"MCP-Protocol-Version": "1999-01-01"}).status == 400
    for foreign in [other.headers["Mcp-Session-Id"], "x" + own_id, "made-up", ""]:
        assert client.call(headers={"Mcp-Session-Id": foreign}).status == 404
    assert client.call(headers={"Origin": "https://evil.example"}).status == 403
    assert client.call(headers={"Accept": "text/html"}).status == 406
    assert client.request("DELETE", headers={"Mcp-Session-Id": None}).status_code == 400
    assert failure(client.rpc("initialize")) == (200, -32602)
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "linear__echo"}}
    for malformed in [call | {"id": None}, call | {"jsonrpc": "1.0"}, call | {"method": "ping", "params": [1]}, [call]]:
        assert failure(client.post(malformed)) == (400, -32600)
    assert failure(client.post(b"{")) == (400, -32700)
    assert not server.calls


def test_a_client_gets_only_the_kind_of_reply_that_it_accepts(agent, server):
    server.on["tools/call"] = streams(notification("message", level="error", data="Hm."))
    client = OneUrlClient(agent)

    as_json = client.call(headers={"Accept": "application/json"})
    as_events = client.rpc("ping", headers={"Accept": "text/event-stream"})

    assert json.loads(as_json.text)["result"]["content"][0]["text"] == "done"
    assert events(as_events.text)[0]["result"] == {}


def test_each_message_of_a_batch_is_answered_and_recorded_alone(hub, agent):
    client = OneUrlClient(agent, "2025-03-26")
    calls = [{"method": "tools/call", "params": {"name": name}} for name in ("linear__echo", "nowhere__echo")]
    requests = [
        {"jsonrpc": "2.0", "id": n} | each for n, each in enumerate([*calls, {"method": "ping"}, {"method": "no"}])
    ]
    batch = [*requests, notification("whatever")]

    ran, unknown, pong, missing = sorted(events(client.post(batch).text), key=lambda each: each["id"])

    assert ran["result"]["content"][0]["text"] == "echo ran" and unknown["result"]["isError"]
    assert (pong["result"], missing["error"]["code"]) == ({}, -32601)
    assert client.post(batch, headers={"Accept": "application/json"}).status == 406
    assert client.post([notification("whatever")]).status == 202
    assert client.post([{"jsonrpc": "2.0", "id": 1, "method": "initialize"}]).status == 400
    assert OneUrlClient(agent).post(batch, headers={"MCP-Protocol-Version": None}).status == 400
    path = f"calls/?session={agent.id}&method=tools/call&outcome="
    eventually(lambda: [len(hub.all(path + outcome)) for outcome in ("ok", "unknown_tool")] == [1, 1])


def test_nothing_that_a_server_could_read_otherwise_gets_through(hub, agent, server):
    client, searching = OneUrlClient(agent), OneUrlClient(hub.start_session(repo="acme/web", search=True))

    def call(sender, params):
        return Reply(sender.request("POST", b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":%s}' % params))

    for params in [
        b'{"name":"linear__echo","name":"linear__delete_issue"}',
        b'{"name":"linear__echo","Name":"delete_issue"}',
        b'{"name":"linear__echo","Arguments":{}}',
    ]:
        assert call(client, params).error == "bad_request"
    for wrapped in [b'{"name":"linear__echo","name":"linear__delete_issue"}', b'{"name":"linear__echo","NAME":"x"}']:
        assert call(searching, b'{"name":"call_tool","arguments":%s}' % wrapped).error == "bad_request"
    assert not server.calls

    meta = b'"_meta":{"traceparent":"t","ProgressToken":1,"io.modelcontextprotocol/related-task":{}}'
    assert call(client, b'{"name":"linear__echo","arguments":{},"task":{},%s}' % meta).said == "echo ran"
    assert json.loads(server.calls[0].body)["params"] == {
        "name": "echo",
        "arguments": {},
        "_meta": {"traceparent": "t"},
    }
