"""An agent: it holds a Session's token and talks to the Gateway."""

import json

from tests.support.node import web

MCP_HEADERS = {
    "Accept": "application/json, text/event-stream",
    "Content-Type": "application/json",
    "MCP-Protocol-Version": "2025-11-25",
}


def events(text):
    return [json.loads(line[5:]) for line in text.splitlines() if line.startswith("data:") and line[5:].strip()]


class Reply:
    def __init__(self, response):
        self.status, self.headers, self.text = response.status_code, response.headers, response.text
        self.error = response.headers.get("Hub-Error")

    @property
    def message(self):
        """The JSON body, or the stream's last event."""
        return events(self.text)[-1] if "event-stream" in self.headers["Content-Type"] else json.loads(self.text)

    @property
    def said(self):
        message = self.message
        return message["error"]["message"] if "error" in message else message["result"]["content"][0]["text"]


class Agent:
    def __init__(self, url, session):
        self.url, self.session, self.id, self.token = url, session, session["id"], session["token"]
        self.path = f"sessions/{self.id}/"

    def through(self, node):
        return Agent(node.url, self.session)

    def request(self, method, body=None, headers=None, qualifier="linear", **options):
        """The raw response. A header given as None is left out."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        headers = MCP_HEADERS | {"Authorization": f"Bearer {self.token}"} | (headers or {})
        url = f"{self.url}/gateway/{qualifier}"
        return web().request(method, url, data=data, headers=headers, allow_redirects=False, timeout=40, **options)

    def post(self, body, **options):
        return Reply(self.request("POST", body, **options))

    def rpc(self, method, params=None, **options):
        return self.post({"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}, **options)

    def call(self, name="echo", **options):
        return self.rpc("tools/call", {"name": name, "arguments": {"text": "a private argument"}}, **options)

    def tools(self, **options):
        return [tool["name"] for tool in self.rpc("tools/list", **options).message["result"]["tools"]]

    def listen(self, **options):
        """An open GET stream. Reading its `text` waits for it to end."""
        return self.request("GET", stream=True, **options)
