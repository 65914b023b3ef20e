"""The official SDK's client, making one call for "Try a tool" through this process's Gateway."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import httpx2
import mcp_types as types
import msgspec
from mcp import Client, MCPError
from pydantic_core import from_json

from egress.failures import causes
from egress.sdk_client import mcp_streams
from formats.server_sent_events import EventSplitter, event_of, fields_of
from formats.text import quoted_line
from gateway.in_process import GatewayTransport
from gateway.protocol.paths import PREFIX
from installations.models import Installation
from installations.tools.odd_lists.paging import MAX_PAGES

MAX_SECONDS = 120
MAX_BYTES = 32 * 1024 * 1024
# More than the page shows, even if each character comes as an escape.
MAX_STRUCTURED_BYTES = 640 * 1024
_NEEDS_INPUT = "The tool asks its caller for more input, which takes an agent."


class TrialClient(GatewayTransport):
    def __init__(self, installation: Installation) -> None:
        self._qualifier = installation.qualifier
        self._is_legacy_sse = installation.server.definition.transport == "sse"
        self.code, self.bytes_left, self.was_sent = "", MAX_BYTES, False
        self._has_code = asyncio.Event()

    async def call(self, token: str, tool: str, arguments: dict[str, Any]) -> types.CallToolResult | str:
        """The result, or a sentence about why there is none."""
        answer: types.CallToolResult | str = ""
        # The host is never looked up or dialled.
        url = f"http://gateway.invalid{PREFIX}{self._qualifier}"
        # A call that needs a yes is answered at once, so that no page's thread waits for a person.
        headers = {"Authorization": f"Bearer {token}", "Prefer": "wait=0"}
        http = httpx2.AsyncClient(transport=self, headers=headers, trust_env=False)
        streams = mcp_streams(url, http, is_legacy_sse=self._is_legacy_sse)
        mode = "legacy" if self._is_legacy_sse else "auto"
        try:
            async with asyncio.timeout(MAX_SECONDS):
                async with Client(streams, mode=mode, validate_tool_results=False) as client:
                    await _list_up_to(client, tool)
                    self.was_sent = True
                    # The session's method, since the client's may send a call twice.
                    result = await client.session.call_tool(tool, arguments, allow_input_required=True)
                    answer = result if isinstance(result, types.CallToolResult) else _NEEDS_INPUT
                    # On HTTP+SSE the answer can overtake the 202, whose header has the code.
                    await self._has_code.wait()
        except Exception as error:
            answer = answer or self._explained(error)
        return answer

    def _explained(self, error: Exception) -> str:
        said = next((cause for cause in causes(error) if isinstance(cause, MCPError)), None)
        if self.bytes_left < 0:
            why = f"The answer is over {MAX_BYTES // 2**20} MiB."
        elif isinstance(error, TimeoutError):
            why = f"There was no answer within {MAX_SECONDS} s."
        elif said and said.code != types.CONNECTION_CLOSED:
            return quoted_line(said.message, 2000)
        else:
            why = "The answer was cut short, or is not valid MCP."
        effect = "The call was sent and may have taken effect." if self.was_sent else "The tool was not called."
        return f"{why} {effect}"

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # On Streamable HTTP, the listening stream carries nothing that one call needs.
        if request.method == "GET" and not self._is_legacy_sse and "Last-Event-ID" not in request.headers:
            return httpx2.Response(405)
        if request.method == "POST":
            self._has_code.clear()
        response = await super().handle_async_request(request)
        if request.method == "POST":
            self.code = response.headers.get("Hub-Error", "")
            self._has_code.set()
        return httpx2.Response(response.status_code, headers=response.headers, stream=_BoundedReply(response, self))


class _BoundedReply(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, client: TrialClient) -> None:
        self._response, self._client = response, client

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if not self._response.headers.get("Content-Type", "").startswith("text/event-stream"):
            yield _shortened(b"".join([chunk async for chunk in self._chunks()]))
            return
        splitter = EventSplitter()
        async for chunk in self._chunks():
            for event in splitter.feed(chunk):
                data, others = fields_of(event)
                yield event if (short := _shortened(data)) is data else event_of(short, others)

    async def _chunks(self) -> AsyncIterator[bytes]:
        async for chunk in self._response.aiter_raw():
            self._client.bytes_left -= len(chunk)
            if self._client.bytes_left < 0:
                raise httpx2.ReadError("too large")
            yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()


def _shortened(data: bytes) -> bytes:
    """The message with only the start of its structured content, if that is long.

    The SDK holds the interpreter while it builds every value, which for megabytes stops all calls for seconds.
    """
    if len(data) <= MAX_STRUCTURED_BYTES:
        return data
    try:
        message = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        result = msgspec.json.decode(message["result"], type=dict[str, msgspec.Raw])
        start = str(memoryview(result["structuredContent"])[:MAX_STRUCTURED_BYTES], "utf-8", "ignore")
        shortened = result | {"structuredContent": from_json(start, allow_partial="trailing-strings")}
        return msgspec.json.encode(message | {"result": shortened})
    except (KeyError, ValueError, RecursionError):
        return data


async def _list_up_to(client: Client, tool: str) -> None:
    """Agents list first: the Gateway then notices a changed tool, and the SDK learns which arguments go in headers."""
    cursor = None
    for _ in range(MAX_PAGES):
        listed = await client.list_tools(cursor=cursor)
        if (cursor := listed.next_cursor) is None or any(each.name == tool for each in listed.tools):
            return
