"""Asks a server for its tools, with the official SDK. It needs no Django, so that a child process can run it."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import astuple, dataclass
from importlib.metadata import version
from typing import Any, NoReturn

import httpx2
import mcp_types as types
from mcp import Client, MCPError
from pydantic import TypeAdapter, ValidationError

from egress.check import Egress
from egress.failures import causes
from egress.sdk_client import SdkTransport, mcp_streams, sdk_client
from formats.server_sent_events import EventSplitter, fields_of, is_endpoint
from formats.text import quoted_line
from installations.sse_message_urls import message_url
from installations.tools.versions import MAX_TOOLS, ToolVersion
from policy.failures.connection_failures import CredentialRefused, denial_for_error, redirected
from policy.failures.denial import Code, Denial
from policy.failures.error_bodies import explanation, read_start, saying
from policy.masking import Mask
from policy.release_rules.traffic_decision import EndpointPolicy

MAX_PAGES = 200
MAX_BYTES = 16 * 1024 * 1024
DEADLINE_SECONDS = 30

_RAW = TypeAdapter(dict[str, Any])
_CLIENT_INFO = types.Implementation(name="mcp-team-hub", version=version("mcp-team-hub"))


@dataclass(frozen=True, repr=False)
class Target:
    """The server to ask, and the credentials to ask with."""

    url: str
    is_sse: bool
    egress: Egress
    policy: EndpointPolicy
    workspace_id: int | None
    headers: dict[str, str]
    sends_credentials: bool
    mask: Mask
    pin_mask: Mask


def list_tools(target: Target, max_bytes: int) -> list[ToolVersion]:
    """Lists the tools and instructions as each kind of client.

    Raises a Denial if the first listing fails, or if any is over `max_bytes`.
    """

    async def ask(mode: str, capable: bool) -> tuple[bool, list[ToolVersion]]:
        deadline = asyncio.timeout(min(target.policy.limits.deadline_seconds, DEADLINE_SECONDS))
        transport = _ListingTransport(target, max_bytes, deadline)
        try:
            async with deadline, aclosing(sdk_client(transport, target.headers)) as http:
                streams = mcp_streams(target.url, http, is_legacy_sse=target.is_sse)
                return await _read_listing(Client(streams, **_client_options(mode, capable)), target)
        except Exception as error:
            raise transport.failure or _denial_for(target.policy.origin, error, target.mask) from None

    async def ask_as_each() -> list[ToolVersion]:
        is_modern, versions = await ask("legacy" if target.is_sse else "auto", capable=True)
        # A list can depend on the protocol's era, and on what the client says it can do.
        for mode, capable in [("legacy", False), *([("legacy", True), ("auto", False)] if is_modern else [])]:
            try:
                versions += (await ask(mode, capable))[1]
            except Denial as denial:
                if denial.code == Code.TOO_LARGE:
                    raise
        return versions

    return asyncio.run(ask_as_each())


def list_tools_as_data(target: Target) -> dict[str, Any]:
    """The same for a child process, whose reply is built-in values."""
    # The SDK's log may quote the server, and so a credential.
    logging.disable()
    try:
        return {"versions": list(map(astuple, list_tools(target, MAX_BYTES)))}
    except CredentialRefused as refused:
        return {"refused": (refused.status, refused.challenge, refused.words)}
    except Denial as denial:
        return {"denial": (denial.code.value, denial.sentence)}


def _client_options(mode: str, capable: bool) -> dict[str, Any]:
    async def decline(*_: object) -> types.ErrorData:
        return types.ErrorData(code=types.INVALID_REQUEST, message="The Hub is only listing tools.")

    abilities = ["sampling_callback", "elicitation_callback", "list_roots_callback"] if capable else []
    return {"mode": mode, "client_info": _CLIENT_INFO, **dict.fromkeys(abilities, decline)}


async def _read_listing(client: Client, target: Target) -> tuple[bool, list[ToolVersion]]:
    """Whether the server speaks the newer era of MCP, and its tools and instructions."""
    async with client:
        instructions, tools = client.instructions, await _list_all_pages(client)
        is_modern = client.session.discover_result is not None
    # Masked first as an agent sees them, since a tool's name is stored beside its definition.
    tools, mask = json.loads(target.mask.json(json.dumps(tools).encode())), target.pin_mask
    versions = list(filter(None, (ToolVersion.of_tool(tool, mask) for tool in tools)))
    return is_modern, versions + ([ToolVersion.of_instructions(instructions, mask)] if instructions else [])


async def _list_all_pages(client: Client) -> list[Any]:
    tools: list[Any] = []
    cursors: list[str | None] = [None]
    while True:
        request = types.ListToolsRequest(params=types.PaginatedRequestParams(cursor=cursors[-1]))
        try:
            # Raw, because a pin covers the fields that the SDK does not know too.
            page = await client.session.send_request(request, _RAW)  # type: ignore[type-var]
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND and client.server_capabilities.tools is None:
                return []
            raise
        tools += page["tools"]
        if len(tools) > MAX_TOOLS:
            raise Denial(Code.UNREACHABLE, f"The server lists more than {MAX_TOOLS} tools.")
        if (cursor := page.get("nextCursor")) is None:
            return tools
        if cursor in cursors:
            raise Denial(Code.UNREACHABLE, "The server's tool list never ends: it gave the same cursor twice.")
        if len(cursors) >= MAX_PAGES:
            raise Denial(Code.UNREACHABLE, f"The server's tool list still had a cursor after {MAX_PAGES} pages.")
        cursors.append(cursor)


def _denial_for(origin: str, error: Exception, mask: Mask) -> Denial:
    for cause in causes(error):
        match cause:
            case Denial() | TimeoutError():
                return denial_for_error(origin, cause)
            # The SDK's own parse errors quote the reply cut short, and half a credential can't be masked.
            case MCPError() if cause.code == types.PARSE_ERROR:
                break
            case MCPError():
                said = quoted_line(mask.text(cause.message))
                return Denial(Code.UNREACHABLE, f'{origin} did not list its tools: "{said}".')
            case ValidationError():
                where = quoted_line(mask.text(".".join(map(str, cause.errors()[0]["loc"]))))
                return Denial(Code.UNREACHABLE, f"{origin} answered with something that is not valid MCP, at {where}.")
    return Denial(Code.UNREACHABLE, f"{origin} did not answer like an MCP server: check its URL.")


class _ListingTransport(SdkTransport):
    """Records why a request failed, which the SDK would fold into a general error, and caps the bytes read."""

    def __init__(self, target: Target, max_bytes: int, deadline: asyncio.Timeout) -> None:
        super().__init__(lambda _: target.egress)
        self._target, self._mask, self._deadline = target, target.mask, deadline
        self._origin, self._is_sse, self._bytes_left = target.policy.origin, target.is_sse, max_bytes
        self.failure: Denial | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # The listening stream carries nothing that a listing needs.
        if request.method == "GET" and "Last-Event-ID" not in request.headers and not self._is_sse:
            return httpx2.Response(405)
        request.headers["Accept-Encoding"] = "identity"
        try:
            response = await super().handle_async_request(request)
        except Exception as error:
            self._fail(self.failure or denial_for_error(self._origin, error))
        if not response.is_success:
            return await self._record_error_reply(request, response)
        if request.method == "POST":
            self.failure = None
        kept = {name: response.headers[name] for name in ("Content-Type", "Mcp-Session-Id") if name in response.headers}
        return httpx2.Response(response.status_code, headers=kept, stream=_CappedStream(response, self))

    async def _record_error_reply(self, request: httpx2.Request, response: httpx2.Response) -> httpx2.Response:
        origin, status, body = self._origin, response.status_code, b""
        async with aclosing(response):
            with suppress(httpx2.HTTPError):
                body = await read_start(response.aiter_bytes())
        words = explanation(body, self._mask)
        failure = Denial(Code.UNREACHABLE, f"{origin} answered HTTP {status}{saying(words)}")
        if status in (401, 403):
            challenge, sent_any = response.headers.get("WWW-Authenticate", ""), self._target.sends_credentials
            failure = CredentialRefused(origin, status, challenge, words, sent_any=sent_any)
        elif status < 400:
            failure = redirected(origin)
        elif status in (404, 405):
            failure = Denial(Code.UNREACHABLE, f"{failure.sentence} Check its URL.")
        if self._is_sse:
            self._fail(failure)
        # After any failure the SDK tries an older protocol. Unless that works, a refusal or a redirect stands.
        if request.method == "POST" and (self.failure is None or self.failure.code == Code.UNREACHABLE):
            self.failure = failure
        return httpx2.Response(status, headers={"Content-Type": response.headers.get("Content-Type", "")}, content=body)

    def count_bytes(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            self._fail(Denial(Code.TOO_LARGE, f"The server's tool list is over {MAX_BYTES // 2**20} MiB."))

    def check_endpoint_event(self, event: bytes) -> None:
        data, others = fields_of(event)
        if self._is_sse and is_endpoint(others):
            try:
                target, announced = self._target, data.decode(errors="replace")
                message_url(announced, target.url, target.policy, target.workspace_id, self._mask)
            except Denial as denial:
                self._fail(denial)

    def _fail(self, denial: Denial) -> NoReturn:
        self.failure = denial
        # On this transport the SDK only logs a failure, and goes on waiting for its answer.
        if self._is_sse and not self._deadline.expired():
            self._deadline.reschedule(0)
        raise httpx2.ReadError("failed") from None


class _CappedStream(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, transport: _ListingTransport) -> None:
        self._response, self._transport = response, transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        is_events = self._response.headers.get("Content-Type", "").lower().startswith("text/event-stream")
        splitter = EventSplitter()
        async for chunk in self._response.aiter_bytes():
            self._transport.count_bytes(len(chunk))
            if not is_events:
                yield chunk
                continue
            for event in splitter.feed(chunk):
                self._transport.check_endpoint_event(event)
                yield event

    async def aclose(self) -> None:
        await self._response.aclose()
