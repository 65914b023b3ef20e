"""The HTTP side of a check: it keeps the reason for a failure, the server's cookies and a cap on the bytes read."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import NoReturn

import httpx2
from yarl import URL

from egress.check import Egress
from egress.cookies import CookieJar
from egress.sdk_client import SdkTransport
from formats.hosted.origins import is_hosted
from formats.hosted.runner_api import FAULT_HEADER
from formats.json_text import without_half_surrogates
from formats.server_sent_events import EventSplitter, fields_of, is_endpoint
from installations.sse_message_urls import message_url
from packages.hosted.runner_failures import unexpected, unreachable
from policy.failures.connection_failures import CredentialRefused, denial_for_error
from policy.failures.denial import Code, Denial
from policy.failures.error_bodies import explanation, read_start, saying
from policy.failures.redirects import redirected
from policy.failures.runner_faults import runner_fault
from policy.masking import Mask
from policy.release_rules.traffic_decision import EndpointPolicy

MAX_BYTES = 16 * 1024 * 1024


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

    @property
    def is_hosted(self) -> bool:
        """Whether `url` is the runner's."""
        return is_hosted(self.policy.origin)


class ListingTransport(SdkTransport):
    """Records why a request failed, which the SDK would fold into a general error, and caps the bytes read.

    It also keeps the MCP session's cookies, as the Gateway does.
    """

    def __init__(self, target: Target, max_bytes: int, deadline: asyncio.Timeout) -> None:
        super().__init__(lambda _: target.egress)
        self._target, self._deadline, self._jar = target, deadline, CookieJar()
        # It also hides the cookies.
        self.mask = target.mask
        self._origin, self._is_sse, self._bytes_left = target.policy.label, target.is_sse, max_bytes
        self.failure: Denial | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # The listening stream carries nothing that a listing needs.
        if request.method == "GET" and "Last-Event-ID" not in request.headers and not self._is_sse:
            return httpx2.Response(405)
        request.headers["Accept-Encoding"] = "identity"
        url = URL(str(request.url), encoded=True)
        # Only MCP 2026-07-28 has this header. It has no sessions, so the Gateway has nothing to keep cookies with.
        in_session = "Mcp-Method" not in request.headers
        if in_session and (cookies := self._jar.header(url, request.headers.get("Cookie", ""))):
            request.headers["Cookie"] = cookies
        try:
            response = await super().handle_async_request(request)
        except Exception as error:
            if self._target.is_hosted:
                self._fail(Denial(Code.UNREACHABLE, str(unreachable(error))))
            self._fail(self.failure or denial_for_error(self._origin, error))
        if set_cookies := response.headers.get_list("Set-Cookie"):
            jar = self._jar if in_session else CookieJar()
            jar.take(set_cookies, self._target.mask.matches)
            self.mask = self._target.mask.including([*jar.pairs, *self._jar.pairs])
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
        words = explanation(body, self.mask)
        failure = Denial(Code.UNREACHABLE, f"{origin} answered HTTP {status}{saying(words)}")
        if self._target.is_hosted:
            if fault := response.headers.get(FAULT_HEADER):
                failure = runner_fault(origin, body.decode(errors="replace"), self.mask, fault)
            # With these statuses the runner passes on a server's JSON-RPC error.
            elif status not in (400, 404):
                failure = Denial(Code.UNREACHABLE, str(unexpected(status)))
        elif status in (401, 403):
            challenge, sent_any = response.headers.get("WWW-Authenticate", ""), self._target.sends_credentials
            failure = CredentialRefused(origin, status, challenge, words, sent_any=sent_any)
        elif status < 400:
            is_servers_url = request.method == "GET" or not self._is_sse
            url = self._target.url if is_servers_url else str(request.url)
            location, mask = response.headers.get("Location", ""), self._target.pin_mask.including(self._jar.pairs)
            failure = redirected(url, status, location, mask, is_servers_url=is_servers_url)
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
                message_url(announced, target.url, target.policy, target.workspace_id, self.mask)
            except Denial as denial:
                self._fail(denial)

    def _fail(self, denial: Denial) -> NoReturn:
        self.failure = denial
        # On this transport the SDK only logs a failure, and goes on waiting for its answer.
        if self._is_sse and not self._deadline.expired():
            self._deadline.reschedule(0)
        raise httpx2.ReadError("failed") from None


class _CappedStream(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, transport: ListingTransport) -> None:
        self._response, self._transport = response, transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        is_events = self._response.headers.get("Content-Type", "").lower().startswith("text/event-stream")
        splitter, body = EventSplitter(), bytearray()
        async for chunk in self._response.aiter_bytes():
            self._transport.count_bytes(len(chunk))
            if not is_events:
                body += chunk
                continue
            for event in splitter.feed(chunk):
                self._transport.check_endpoint_event(event)
                yield _parsable(event)
        if body:
            yield _parsable(bytes(body))

    async def aclose(self) -> None:
        await self._response.aclose()


def _parsable(text: bytes) -> bytes:
    """The SDK can't parse a message that holds one broken character. The Gateway reads each as U+FFFD too."""
    return without_half_surrogates(text.decode(errors="replace").encode())
