"""Carries a server's reply to the caller: masked, screened, bounded, and no faster than the caller reads."""

from __future__ import annotations

import asyncio
import codecs
import json
from collections.abc import Awaitable, Callable

import aiohttp

from formats.server_sent_events import EventSplitter, event_of, fields_of, is_endpoint
from gateway.legacy_sse.streams import Stream
from gateway.protocol.error_replies import ServerFault
from gateway.protocol.headers import RawHeaders
from gateway.protocol.reply import Reply
from gateway.proxy.outlines import EventOutline, Outline
from gateway.proxy.screening import Screen
from policy import error_bodies
from policy.denial import Code, Denial
from policy.masking import JsonStreamMask, Mask
from policy.traffic_decision import EndpointPolicy

# A message is held until it is whole. Past this size, content flows through, and only its outline is read.
# Anything else is refused.
HOLD_CONTENT_BYTES = 1024 * 1024
HOLD_SCREENED_BYTES = 16 * 1024 * 1024
# Ends an event that is partly sent, as one that no client takes for a message.
SPOILED_END = b"\nevent: withheld\ndata: -\n\n"

_JSON, _TEXT = (b"content-type", b"application/json"), (b"content-type", b"text/plain; charset=utf-8")
_EVENTS = [(b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no")]
# aiohttp has undone these, or failed.
_READABLE_ENCODINGS = ("", "identity", "gzip", "deflate", "br", "zstd")
_BROKEN_REPLY = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
_EXPLANATION_SECONDS = 2
# A stream may run for weeks, while its tokens are replaced every few minutes.
_MAX_LATER_TOKENS = 8


async def explanation_in(response: aiohttp.ClientResponse, mask: Mask) -> str:
    """What the body of a refusal says. The refusal stands without it, so a slow or broken one is not waited for."""
    try:
        async with asyncio.timeout(_EXPLANATION_SECONDS):
            return error_bodies.explanation(await error_bodies.read_start(response.content.iter_any()), mask)
    except _BROKEN_REPLY:
        return ""


class Relay:
    def __init__(
        self,
        response: aiohttp.ClientResponse,
        reply: Reply,
        screen: Screen,
        mask: Mask,
        policy: EndpointPolicy,
        *,
        is_content: bool,
        is_listening: bool,
        take_note: Callable[[], Awaitable[None]],
        stream: Stream | None,
        later_tokens: Callable[[], Awaitable[list[str]]] | None,
    ) -> None:
        self._response, self._reply, self._screen, self._mask, self._policy = response, reply, screen, mask, policy
        self._is_content, self._is_listening, self._take_note = is_content, is_listening, take_note
        self._hold = HOLD_CONTENT_BYTES if is_content else HOLD_SCREENED_BYTES
        self._stream, self._later_tokens = stream, later_tokens
        self._first_mask = mask
        self._tokens_since: list[str] = []
        self._bytes_read = 0
        # Set while a message that is too large to hold is passing.
        self._large: tuple[JsonStreamMask, Outline] | None = None
        self.is_resumable = False

    async def run(self, headers: RawHeaders) -> None:
        response = self._response
        if response.headers.get("Content-Encoding", "").lower() not in _READABLE_ENCODINGS:
            raise self._no_answer("answered in an encoding that the Hub can't read")
        if (response.content_length or 0) > self._policy.limits.max_reply_bytes:
            raise self._past_reply_cap()
        if response.headers.get("Content-Type", "").lower().startswith("text/event-stream"):
            await self._events(headers)
        else:
            await self._body(headers)

    async def _body(self, headers: RawHeaders) -> None:
        status, chunks = self._response.status, []
        while chunk := await self._read():
            chunks.append(chunk)
            if self._bytes_read > self._hold:
                self._refuse_unless_content()
                start = b"".join(chunks)
                if _starts_like_json(start) and (status < 400 or b'"jsonrpc"' in start):
                    return await self._large_body(headers, start)
                return await self._not_json_rpc(headers, start[: error_bodies.MAX_BYTES * 2], is_whole=False)
            if self._response.content.at_eof():
                break
        body = b"".join(chunks)
        if (screened := self._screen(self._mask.json(body))) is None:
            return await self._not_json_rpc(headers, body, is_whole=True)
        await self._take_note()
        return await self._reply.whole(status, [*headers, _JSON], screened)

    async def _not_json_rpc(self, headers: RawHeaders, body: bytes, *, is_whole: bool) -> None:
        status = self._response.status
        if status >= 500:
            raise ServerFault(self._policy.origin, status, error_bodies.explanation(body, self._mask))
        if status < 400 and self._screen.unanswered and status != 202:
            raise self._no_answer("answered with something that is not MCP")
        # Only a refusal's words are passed on: what we could not screen, a client might still read as a result.
        words = b""
        if status >= 400 and is_whole:
            words = self._mask.json(body) if _is_json(body) else self._mask.plain(body)
        elif status >= 400:
            words = error_bodies.explanation(body, self._mask).encode()
        await self._reply.whole(status, [*headers, _TEXT], words)

    async def _large_body(self, headers: RawHeaders, chunk: bytes) -> None:
        self._large = JsonStreamMask(self._mask), Outline()
        await self._reply.start(self._response.status, [*headers, _JSON])
        while chunk:
            await self._reply.write(self._large_part(chunk))
            chunk = await self._read()
        end, may_pass = self._large_end(b"")
        if not may_pass and self._response.ok:
            raise self._no_answer("answered with something that is not MCP")
        await self._reply.finish(end)

    async def _events(self, headers: RawHeaders) -> None:
        reply, splitter = self._reply, EventSplitter()
        reply.is_events = True
        await reply.start(self._response.status, headers + _EVENTS)
        while chunk := await self._read():
            if (events := splitter.feed(chunk)) and self._later_tokens:
                self._mask_also(await self._later_tokens())
            passed = b"".join(map(self._event, events))
            await self._take_note()
            await reply.write(passed)
            if len(splitter) > (0 if reply.in_mid_event else self._hold):
                self._refuse_unless_content()
                reply.in_mid_event = True
                self._large = self._large or (JsonStreamMask(self._mask), EventOutline())
                await reply.write(self._large_part(splitter.spill()))
            if self._is_listening:
                # It may run for weeks, so the cap is on each event.
                self._bytes_read = len(splitter)
        # A server that numbers its events may hang up on purpose, for the client to resume.
        if self._screen.unanswered and not (self._is_listening or (self.is_resumable and not reply.in_mid_event)):
            raise self._no_answer("ended its stream without an answer")
        await reply.finish(self._stream.end(self._no_answer("ended its stream")) if self._stream else b"")

    def _mask_also(self, tokens: list[str]) -> None:
        if not set(tokens) <= set(self._tokens_since):
            self._tokens_since = list(dict.fromkeys(tokens + self._tokens_since))[:_MAX_LATER_TOKENS]
            self._mask = self._first_mask.including(self._tokens_since)

    def _event(self, event: bytes) -> bytes:
        if self._reply.in_mid_event:
            self._reply.in_mid_event = False
            end, may_pass = self._large_end(event)
            return end if may_pass else SPOILED_END
        data, others = fields_of(event)
        if self._stream and is_endpoint(others):
            return event_of(self._stream.address(data), [b"event: endpoint"])
        if (masked := self._mask.json(event)) is not event:
            event = masked
            data, others = fields_of(event)
        self.is_resumable = self.is_resumable or any(line.startswith(b"id:") for line in others)
        screened = self._screen(data) if data else data
        return event if screened is data else event_of(screened or b"", others)

    def _large_part(self, data: bytes, *, is_last: bool = False) -> bytes:
        assert self._large
        mask, outline = self._large
        outline.feed(masked := mask.feed(data, is_last=is_last))
        return masked

    def _large_end(self, data: bytes) -> tuple[bytes, bool]:
        """The rest to pass on, and whether it may: not if the outline is no JSON-RPC, or shows a list to screen."""
        assert self._large
        masked, outline, self._large = self._large_part(data, is_last=True), self._large[1], None
        self.is_resumable = self.is_resumable or (isinstance(outline, EventOutline) and outline.has_id)
        return masked, self._screen(text := outline.text) is text

    async def _read(self) -> bytes:
        try:
            chunk = await self._response.content.readany()
        except _BROKEN_REPLY:
            if self._reply.is_events and (self._is_listening or not self._screen.unanswered):
                return b""
            raise self._no_answer("broke off its answer") from None
        self._bytes_read += len(chunk)
        if self._bytes_read > self._policy.limits.max_reply_bytes:
            raise self._past_reply_cap()
        return chunk

    def _refuse_unless_content(self) -> None:
        if not self._is_content:
            raise Denial(Code.TOO_LARGE, f"{self._policy.origin} sent a message of over {self._hold // 2**20} MiB.")

    def _past_reply_cap(self) -> Denial:
        policy = self._policy
        sentence = (
            f"The reply is over {policy.limits.max_reply_bytes:,} bytes, the max_reply_bytes that an operator set"
        )
        return Denial(Code.TOO_LARGE, f"{sentence} for the {policy.tier} tier or the Endpoint {policy.origin}.")

    def _no_answer(self, what: str) -> Denial:
        return Denial(Code.UNREACHABLE, f"{self._policy.origin} {what}.")


def _starts_like_json(body: bytes) -> bool:
    return body.removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"["))


def _is_json(body: bytes) -> bool:
    try:
        json.loads(body.decode())
    except (ValueError, RecursionError):
        return False
    return True
