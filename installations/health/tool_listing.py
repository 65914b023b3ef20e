"""Asks a server for its tools, with the official SDK. It needs no Django, so that a child process can run it."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import astuple, dataclass, field
from importlib.metadata import version
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client, MCPError
from pydantic import ValidationError

from egress.check import CONNECT_SECONDS
from egress.failures import causes
from egress.sdk_client import mcp_streams, sdk_client
from formats.text import quoted_line
from installations.health.listing_transport import MAX_BYTES, ListingTransport, Target
from installations.tools.odd_lists.flaws import CUT_SHORT, first_few, versions_and_flaws
from installations.tools.odd_lists.mending import mended_handshake
from installations.tools.odd_lists.paging import PageWalk
from installations.tools.versions import MAX_NAME_LENGTH, ToolVersion
from policy.failures.connection_failures import CredentialRefused, denial_for_error
from policy.failures.denial import Code, Denial
from policy.masking import Mask

DEADLINE_SECONDS = 30
# A hosted server must start first. The runner's default limit on that is 60 s, and its refusal says more than ours.
START_SECONDS = 60

_FEATURES = ("prompts", "resources")
_CLIENT_INFO = types.Implementation(name="mcp-team-hub", version=version("mcp-team-hub"))


@dataclass
class Listing:
    """What a server showed. The fields after `versions` are stored in the Account, which explains them."""

    versions: list[ToolVersion] = field(default_factory=list)
    flaws: list[str] = field(default_factory=list)
    last_page_tool: str = ""
    ends_at_empty_cursor: bool = False
    missing_features: list[str] = field(default_factory=list)


def list_tools(target: Target, max_bytes: int) -> Listing:
    """Lists the tools and instructions as each kind of client.

    Raises a Denial if the first listing fails, or if any is over `max_bytes`.
    """

    async def ask(mode: str, capable: bool) -> tuple[bool, Listing]:
        seconds = min(target.policy.limits.deadline_seconds, DEADLINE_SECONDS)
        deadline = asyncio.timeout(seconds + START_SECONDS if target.is_hosted else seconds)
        transport, reader = ListingTransport(target, max_bytes, deadline), _Reader()
        try:
            async with deadline, aclosing(sdk_client(transport, target.headers)) as http:
                # The deadline limits every read.
                http.timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)
                streams = mcp_streams(target.url, http, is_legacy_sse=target.is_sse)
                await reader.read(Client(streams, middleware=[reader.mend], **_client_options(mode, capable)))
        except Exception as error:
            denial = transport.failure or _denial_for(target, error, transport.mask)
            if not reader.walk.is_in_doubt or denial.code in (Code.TOO_LARGE, Code.CREDENTIAL_REFUSED):
                raise denial from None
            reader.walk.give_up()
        return reader.is_modern, reader.listing(transport.mask, target.pin_mask)

    async def ask_as_each() -> Listing:
        is_modern, first = await ask("legacy" if target.is_sse else "auto", capable=True)
        listings = [first]
        # A list can depend on the protocol's era, and on what the client says it can do.
        for mode, capable in [("legacy", False), *([("legacy", True), ("auto", False)] if is_modern else [])]:
            try:
                listings.append((await ask(mode, capable))[1])
            except Denial as denial:
                if denial.code == Code.TOO_LARGE:
                    raise
        # The Gateway ends every client's list there, so all must agree.
        end_alike = all(each.last_page_tool == first.last_page_tool for each in listings)
        return Listing(
            versions=[version for each in listings for version in each.versions],
            flaws=first_few([flaw for each in listings for flaw in each.flaws]),
            last_page_tool=first.last_page_tool if end_alike else "",
            ends_at_empty_cursor=all(each.ends_at_empty_cursor for each in listings),
            missing_features=[name for name in _FEATURES if all(name in each.missing_features for each in listings)],
        )

    return asyncio.run(ask_as_each())


def list_tools_as_data(target: Target) -> dict[str, Any]:
    """The same for a child process, whose reply is built-in values."""
    # The SDK's log may quote the server, and so a credential.
    logging.disable()
    try:
        return {"listing": astuple(list_tools(target, MAX_BYTES))}
    except CredentialRefused as refused:
        return {"refused": (refused.status, refused.challenge, refused.words)}
    except Denial as denial:
        return {"denial": (denial.code.value, denial.sentence)}


def _client_options(mode: str, capable: bool) -> dict[str, Any]:
    async def decline(*_: object) -> types.ErrorData:
        return types.ErrorData(code=types.INVALID_REQUEST, message="The Hub is only listing tools.")

    abilities = ["sampling_callback", "elicitation_callback", "list_roots_callback"] if capable else []
    return {"mode": mode, "client_info": _CLIENT_INFO, **dict.fromkeys(abilities, decline)}


class _Reader:
    """Reads one client's listing. What it has read stays if the client then fails."""

    def __init__(self) -> None:
        self.walk, self.is_modern = PageWalk(), False
        self._instructions: str | None = None
        self._page: dict[str, Any] = {}
        self._missing_features: list[str] = []

    async def read(self, client: Client) -> None:
        async with client:
            self._instructions, self.is_modern = client.instructions, client.session.discover_result is not None
            self._missing_features = [name for name in _FEATURES if getattr(client.server_capabilities, name) is None]
            while not self.walk.is_done:
                try:
                    await client.session.list_tools(params=types.PaginatedRequestParams(cursor=self.walk.cursor))
                except MCPError as error:
                    if error.code == types.METHOD_NOT_FOUND and client.server_capabilities.tools is None:
                        return
                    raise
                self.walk.add(self._page)

    async def mend(self, message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
        """The SDK's middleware. The SDK would refuse a whole page for one tool, so it is shown none of them."""
        result = await send(message)
        if message.method in ("initialize", "server/discover"):
            return mended_handshake(result)
        if message.method == "tools/list" and isinstance(result.get("tools", False), list | None):
            self._page = result
            return result | {"tools": [], "nextCursor": None, "_meta": None}
        return result

    def listing(self, mask: Mask, pin_mask: Mask) -> Listing:
        walk = self.walk
        # Masked first as an agent sees them, since a tool's name is stored beside its definition.
        shown = json.dumps([walk.entries, self._instructions, walk.last_page_tool]).encode()
        entries, instructions, last_page_tool = json.loads(mask.json(shown))
        versions, flaws = versions_and_flaws(entries, pin_mask, is_modern=self.is_modern)
        return Listing(
            versions=versions + ([ToolVersion.of_instructions(instructions, pin_mask)] if instructions else []),
            flaws=[CUT_SHORT] * walk.is_cut_short + flaws,
            last_page_tool=last_page_tool[:MAX_NAME_LENGTH],
            ends_at_empty_cursor=walk.ends_at_empty_cursor,
            missing_features=self._missing_features,
        )


def _denial_for(target: Target, error: Exception, mask: Mask) -> Denial:
    origin = target.policy.label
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
    what = "its command and arguments" if target.is_hosted else "its URL"
    return Denial(Code.UNREACHABLE, f"{origin} did not answer like an MCP server: check {what}.")
