"""Carries a server's reply to the caller: masked, screened, bounded, and no faster than the caller reads."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

import aiohttp

from gateway.answers import ServerFault
from gateway.headers import RawHeaders
from gateway.reply import Reply
from gateway.screening import Screen
from gateway.sse_streams import Stream
from policy.clients.events import EventSplitter, event_of, fields_of, is_endpoint
from policy.denial import Code, Denial
from policy.masking import Mask
from policy.rules import Rule

# A message is held until it is whole. Past this size, content flows through unread; anything else is refused.
HOLD_CONTENT_BYTES = 1024 * 1024
HOLD_SCREENED_BYTES = 16 * 1024 * 1024

_JSON, _TEXT = (b"content-type", b"application/json"), (b"content-type", b"text/plain; charset=utf-8")
_EVENTS = [(b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no")]
# aiohttp has undone these, or failed.
_READABLE_ENCODINGS = ("", "identity", "gzip", "deflate", "br", "zstd")


class Relay:
    def __init__(
        self,
        response: aiohttp.ClientResponse,
        reply: Reply,
        screen: Screen,
        mask: Mask,
        rule: Rule,
        *,
        is_content: bool,
        is_listening: bool,
        take_note: Callable[[], Awaitable[None]],
        stream: Stream | None,
    ) -> None:
        self._response, self._reply, self._screen, self._mask, self._rule = response, reply, screen, mask, rule
        self._is_content, self._is_listening, self._take_note = is_content, is_listening, take_note
        self._hold = HOLD_CONTENT_BYTES if is_content else HOLD_SCREENED_BYTES
        self._stream = stream
        self._bytes_read = 0
        self._held_by_mask = b""
        self._is_resumable = False

    async def run(self, headers: RawHeaders) -> None:
        response = self._response
        if response.headers.get("Content-Encoding", "").lower() not in _READABLE_ENCODINGS:
            raise self._no_answer("answered in an encoding that the Hub can't read")
        if (response.content_length or 0) > self._rule.limits.max_reply_bytes:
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
                return await self._large_body(headers, b"".join(chunks))
            if self._response.content.at_eof():
                break
        body = self._mask(b"".join(chunks))
        awaited_an_answer = bool(self._screen.unanswered)
        if (screened := self._screen(body)) is not None:
            await self._take_note()
            return await self._reply.whole(status, [*headers, _JSON], screened)
        if status >= 500:
            raise ServerFault(self._rule.origin, status)
        if status < 400 and awaited_an_answer and status != 202:
            raise self._no_answer("answered with something that is not MCP")
        # Only a refusal's words are passed on: what we could not screen, a client might still read as a result.
        return await self._reply.whole(status, [*headers, _TEXT], body if status >= 400 else b"")

    async def _large_body(self, headers: RawHeaders, chunk: bytes) -> None:
        self._refuse_unless_content()
        await self._reply.start(self._response.status, [*headers, _JSON])
        while chunk:
            await self._write_part(chunk)
            chunk = await self._read()
        self._screen.unanswered.clear()
        await self._reply.finish(self._held_by_mask)

    async def _events(self, headers: RawHeaders) -> None:
        reply, splitter = self._reply, EventSplitter()
        reply.is_events = True
        await reply.start(self._response.status, headers + _EVENTS)
        while chunk := await self._read():
            passed = b"".join(map(self._event, splitter.feed(chunk)))
            await self._take_note()
            await reply.write(passed)
            if len(splitter) > (0 if reply.in_mid_event else self._hold):
                self._refuse_unless_content()
                reply.in_mid_event = True
                await self._write_part(splitter.spill())
            if self._is_listening:
                # It may run for weeks, so the cap is on each event.
                self._bytes_read = len(splitter)
        # A server that numbers its events may hang up on purpose, for the client to resume.
        if self._screen.unanswered and not (self._is_listening or (self._is_resumable and not reply.in_mid_event)):
            raise self._no_answer("ended its stream without an answer")
        await reply.finish(self._stream.end(self._no_answer("ended its stream")) if self._stream else b"")

    def _event(self, event: bytes) -> bytes:
        if self._reply.in_mid_event:
            # The end of one too large to read, which we take for the answer.
            self._reply.in_mid_event = False
            self._screen.unanswered.clear()
            event, self._held_by_mask = self._held_by_mask + event, b""
            return self._mask(event)
        data, others = fields_of(event)
        if self._stream and is_endpoint(others):
            return event_of(self._stream.address(data), [b"event: endpoint"])
        if (masked := self._mask(event)) != event:
            event = masked
            data, others = fields_of(event)
        self._is_resumable = self._is_resumable or any(line.startswith(b"id:") for line in others)
        screened = self._screen(data) if data else data
        return event if screened is data else event_of(screened or b"", others)

    async def _write_part(self, data: bytes) -> None:
        masked, self._held_by_mask = self._mask.split(self._held_by_mask + data)
        await self._reply.write(masked)

    async def _read(self) -> bytes:
        try:
            chunk = await self._response.content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
            if self._reply.is_events and (self._is_listening or not self._screen.unanswered):
                return b""
            raise self._no_answer("broke off its answer") from None
        self._bytes_read += len(chunk)
        if self._bytes_read > self._rule.limits.max_reply_bytes:
            raise self._past_reply_cap()
        return chunk

    def _refuse_unless_content(self) -> None:
        if not self._is_content:
            raise Denial(Code.TOO_LARGE, f"{self._rule.origin} sent a message of over {self._hold // 2**20} MiB.")

    def _past_reply_cap(self) -> Denial:
        rule = self._rule
        sentence = f"The reply is over {rule.limits.max_reply_bytes:,} bytes, the max_reply_bytes that an operator set"
        return Denial(Code.TOO_LARGE, f"{sentence} for the {rule.tier} tier or the Endpoint {rule.origin}.")

    def _no_answer(self, what: str) -> Denial:
        return Denial(Code.UNREACHABLE, f"{self._rule.origin} {what}.")
