"""A stand-in MCP server that remembers what it was sent, and misbehaves on request."""

import json
import queue
import secrets

from tests.support.loopback import LoopbackServer


def tool(name, description=None, **fields):
    return {"name": name, "description": description or f"Does {name}.", "inputSchema": {"type": "object"}} | fields


def result(message, content):
    return {"jsonrpc": "2.0", "id": message["id"], "result": content}


def text_result(message, text):
    return result(message, {"content": [{"type": "text", "text": text}]})


class McpServer(LoopbackServer):
    """Speaks 2025-11-25. `on[method] = function(visit, message)` replaces an answer; the method may be GET."""

    def __init__(self, **options):
        self.tools = [tool("echo"), tool("delete_issue")]
        self.instructions = None
        self.session_id = None
        self.on = {}
        # Given a Visit, it may refuse it and return True.
        self.guard = lambda visit: False
        super().__init__(**options)
        self.url = f"{self.origin}/mcp"

    def got(self, method):
        """The requests with this JSON-RPC method."""
        return [seen for seen in self.seen if f'"{method}"'.encode() in seen.body]

    @property
    def calls(self):
        return self.got("tools/call")

    def handle(self, visit):
        if not visit.path.startswith("/mcp"):
            return self.elsewhere(visit)
        if self.guard(visit):
            return None
        if visit.command != "POST":
            return self.on.get(visit.command, lambda *_: visit.answer(405))(visit, None)
        message = json.loads(visit.body)
        if isinstance(message, list):
            return visit.answer(200, [self.answer_to(each) for each in message if "id" in each])
        if handler := self.on.get(message.get("method")):
            return handler(visit, message)
        if "id" not in message or "method" not in message:
            return visit.answer(202)
        headers = {"Mcp-Session-Id": self.session_id} if self.session_id and message["method"] == "initialize" else {}
        return visit.answer(200, self.answer_to(message), headers)

    def elsewhere(self, visit):
        visit.answer(404)

    def answer_to(self, message):
        match message["method"]:
            case "initialize":
                return result(
                    message,
                    {
                        "protocolVersion": "2025-11-25",
                        "capabilities": {"tools": {"listChanged": True}, "resources": {}, "prompts": {}},
                        "serverInfo": {"name": "stand-in", "version": "1"},
                    }
                    | ({"instructions": self.instructions} if self.instructions else {}),
                )
            case "tools/list":
                return result(message, {"tools": self.tools})
            case "tools/call":
                return text_result(message, f"{message['params']['name']} ran")
            case "ping" | "resources/list" | "prompts/list":
                return result(message, {})
        return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "No such method."}}


class SseMcpServer(McpServer):
    """The same on the HTTP+SSE transport. It names `message_url`, and what is put in a queue goes out on its stream."""

    def __init__(self, **options):
        self.message_url = "/mcp/messages"
        self.streams = {}
        super().__init__(**options)

    def handle(self, visit):
        if self.guard(visit):
            return None
        if visit.command == "GET":
            return self._stream(visit)
        message, stream = json.loads(visit.body), self.streams.get(visit.path.rpartition("=")[2])
        if stream is None:
            return visit.answer(404)
        if handler := self.on.get(message.get("method")):
            return handler(visit, message)
        if "id" in message and "method" in message:
            stream.put(self.answer_to(message))
        return visit.answer(202, b"Accepted")

    @property
    def last_stream(self):
        return list(self.streams.values())[-1]

    def _stream(self, visit):
        name = secrets.token_hex(8)
        stream = self.streams[name] = queue.SimpleQueue()
        visit.begin_stream()
        visit.chunk(f"event: endpoint\r\ndata: {self.message_url}?stream={name}\r\n\r\n".encode())
        while message := stream.get():
            visit.event(message)
        visit.chunk(b"")

    def close(self):
        for stream in self.streams.values():
            stream.put(None)
        super().close()
