"""Finds out which revision of MCP a server speaks, and opens an MCP session if that revision has them.

Like the Hub's own checks, a handshake is authorized but costs the Session nothing and leaves no record. If it fails,
so does the request that needed it.
"""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import Any

from formats.text import quoted_line
from gateway.exchange import Authorized, Exchange
from gateway.one_url.clients.client import Client
from gateway.one_url.servers.inner import inner_exchange, new_request_id, take_steps
from gateway.one_url.servers.links.inboxes import Inboxes
from gateway.one_url.servers.links.link import Address, Link
from gateway.one_url.servers.refusals import error_in, refusal_in
from gateway.one_url.servers.replies import Receiver, ServerReply
from gateway.one_url.servers.transport import address_to, deliver, tell
from gateway.one_url.wire import versions
from gateway.one_url.wire.versions import LEGACY_VERSIONS, MODERN_VERSION
from gateway.process_state import ProcessState
from gateway.protocol.json_parts import Members, encode, paced_members, value_of
from gateway.protocol.messages import Message
from policy.failures.denial import Code, Denial
from policy.failures.error_bodies import saying

# Some legacy servers never answer a method that they don't know.
_DISCOVER_SECONDS = 10
_FEATURES = ("tools", "prompts", "resources", "completions", "logging")


class Declined(Denial):
    """The server answered, but not with this handshake. It may speak another revision."""

    def __init__(self, told: Denial) -> None:
        super().__init__(told.code, told.sentence)
        self.told = told


@dataclass
class Handshake:
    process: ProcessState
    outer: Exchange
    client: Client
    qualifier: str
    is_hosted: bool
    # Whether a try failed in a way that may pass, so that the era found says nothing of the next handshake's.
    met_failure: bool = False

    async def with_any_era(self, *, modern_first: bool) -> Link:
        offers = [self._legacy_version(), *LEGACY_VERSIONS[-1:]]
        offers = list(dict.fromkeys([MODERN_VERSION, *offers] if modern_first else [*offers, MODERN_VERSION]))
        if self.is_hosted and modern_first:
            # A server that is only modern may have been too slow to start for the first server/discover.
            offers.append(MODERN_VERSION)
        declined = {}
        for version in offers:
            try:
                return await (self._discover() if version == MODERN_VERSION else self._initialize(version))
            except Declined as why:
                declined[version] = why
        # Most servers are legacy ones, which say more of what is wrong when asked in their own way.
        raise next(
            (why for why in declined.values() if why.code != Code.UNREACHABLE), declined[LEGACY_VERSIONS[-1]]
        ).told

    async def on_stream(self, query: str, inboxes: Inboxes) -> Link:
        """For the HTTP+SSE transport."""
        return await self._initialize(self._legacy_version(), query, inboxes)

    def _legacy_version(self) -> str:
        """The client's own, so that the server leaves out what that client could not read."""
        return LEGACY_VERSIONS[-1] if self.client.is_modern else self.client.version

    async def _discover(self) -> Link:
        meta = {
            versions.VERSION_KEY: MODERN_VERSION,
            versions.CAPABILITIES_KEY: {},
            versions.CLIENT_INFO_KEY: versions.HUB_INFO,
        }
        try:
            # The runner knows when a hosted server is still starting, and sets this limit itself.
            async with asyncio.timeout(None if self.is_hosted else _DISCOVER_SECONDS):
                result, _ = await self._ask(Address(MODERN_VERSION), "server/discover", {"_meta": meta})
        except TimeoutError:
            self.met_failure = True
            raise self._declined("did not answer server/discover.") from None
        supported = value_of(result.get("supportedVersions"))
        if not (isinstance(supported, list) and MODERN_VERSION in supported):
            raise self._declined(f"does not speak MCP {MODERN_VERSION}.")
        return Link(self.qualifier, Address(MODERN_VERSION), _capabilities(result))

    async def _initialize(self, offered: str, query: str = "", inboxes: Inboxes | None = None) -> Link:
        # A server's requests can only be carried to a legacy client that has an MCP session of its own.
        capabilities = self.client.capabilities if self.client.id else {}
        params = {"protocolVersion": offered, "capabilities": capabilities, "clientInfo": versions.HUB_INFO}
        result, session_id = await self._ask(Address("", query=query), "initialize", params, inboxes)
        if (version := value_of(result.get("protocolVersion"))) not in LEGACY_VERSIONS:
            raise self._declined(f"speaks MCP {quoted_line(str(version), 40)}, which the Hub does not.")
        address = Address(version, session_id, query)
        denial = await tell(self.process, self.outer, self.qualifier, address, {"method": "notifications/initialized"})
        # Servers that keep no sessions may refuse the notification, and work all the same.
        if denial and (session_id or denial.code != Code.SERVER_ERROR):
            raise denial
        return Link(self.qualifier, address, _capabilities(result), inboxes)

    async def _ask(
        self, address: Address, method: str, params: dict[str, Any], inboxes: Inboxes | None = None
    ) -> tuple[Members, str]:
        """The result, and the Mcp-Session-Id that came with it."""
        process, receiver = self.process, Receiver(new_request_id())
        inner = inner_exchange(self.outer, self.qualifier, Message(method, receiver.id), receiver, is_counted=False)

        async def sending(exchange: Exchange, authorized: Authorized) -> None:
            body = encode({"jsonrpc": "2.0", "id": receiver.id, "method": method, "params": params})
            address_to(process, exchange, authorized, address, body)
            await deliver(process, exchange, authorized, inboxes)
            if refusal := await refusal_in(exchange, authorized.credentials.mask):
                what = f"refused {method} with HTTP {refusal.status}{saying(refusal.words)}"
                raise (
                    Denial(Code.SERVER_ERROR, f"{self.qualifier} {what}")
                    if refusal.status == 429
                    else self._declined(what)
                )

        if denial := await take_steps(process, self.outer, inner, sending):
            if isinstance(denial, Declined):
                raise denial
            # Some servers fail outright on a request of another era, or want a sign-in for any that they don't know.
            status, self.met_failure = inner.observed.status, True
            has_failed = denial.code == Code.UNREACHABLE and status not in (0, 401)
            is_shut_out = status in (401, 403) and address.version == MODERN_VERSION
            raise Declined(denial) if has_failed or is_shut_out else denial
        if receiver.answer is None:
            raise self._declined(f"did not answer {method}.")
        if receiver.answer.error is not None:
            _, words = await error_in(receiver.answer, inner.allowance.pacer)
            raise self._declined(f"refused {method}{saying(quoted_line(words, 300))}")
        assert isinstance(inner.reply, ServerReply)
        return await paced_members(receiver.answer.result, inner.allowance.pacer), inner.reply.session_id

    def _declined(self, what: str) -> Declined:
        return Declined(Denial(Code.UNREACHABLE, f"{self.qualifier} {what}"))


def _capabilities(result: Members) -> dict[str, Any]:
    """Only the features that the one URL carries, and their flags, so that a server can't fill the Hub's memory."""
    offered = value_of(result.get("capabilities"))
    return {
        name: {flag: True for flag in ("listChanged", "subscribe") if feature.get(flag) is True}
        for name in (_FEATURES if isinstance(offered, dict) else ())
        if isinstance(feature := offered.get(name), dict)
    }
