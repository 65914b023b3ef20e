"""The MCP server behind every proxy. It does as little as it can, so that it is never what limits a rate."""

from __future__ import annotations

import asyncio
import json
import sys
from typing import Any, ClassVar, cast

import httptools
import uvloop

from benchmarks.workload import DOWNLOAD_BYTES, ECHOED, SECRET, TOOLS

_AUTHORIZATION = f"Bearer {SECRET}".encode()
_RESULTS: dict[str, object] = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "benchmark", "version": "1"},
    },
    "ping": {},
    "tools/list": {"tools": TOOLS},
}
_ECHO = json.dumps({"content": [{"type": "text", "text": ECHOED}], "isError": False}).encode()
_STREAM = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n3\r\n:\n\n\r\n"


class Connection(asyncio.Protocol):
    calls: ClassVar[int] = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._write = cast(asyncio.Transport, transport).write
        self._parser = httptools.HttpRequestParser(cast(Any, self))

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._url, self._body, self._is_authorized = url, b"", False

    def on_header(self, name: bytes, value: bytes) -> None:
        self._is_authorized |= value == _AUTHORIZATION

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        if self._url == b"/calls":
            self._answer(200, b"%d" % Connection.calls)
        elif not self._is_authorized:
            self._answer(401)
        elif self._body:
            self._answer_message(json.loads(self._body))
        elif self._parser.get_method() == b"GET":
            self._write(_STREAM)
        else:
            self._answer(405)

    def _answer_message(self, message: dict[str, Any]) -> None:
        if "id" not in message:
            return self._answer(202)
        if message["method"] == "tools/call":
            Connection.calls += 1
            is_download = message["params"]["name"] == "download"
            outcome = b'"result":' + (_ECHO.replace(ECHOED.encode(), b"x" * DOWNLOAD_BYTES) if is_download else _ECHO)
        elif message["method"] in _RESULTS:
            outcome = b'"result":' + json.dumps(_RESULTS[message["method"]]).encode()
        else:
            outcome = b'"error":{"code":-32601,"message":"No such method."}'
        return self._answer(200, b'{"jsonrpc":"2.0","id":%s,%s}' % (json.dumps(message["id"]).encode(), outcome))

    def _answer(self, status: int, body: bytes = b"") -> None:
        head = b"HTTP/1.1 %d -\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % (status, len(body))
        self._write(head + body)


async def serve(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
