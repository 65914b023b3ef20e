"""Sends to a server on the HTTP+SSE transport: a GET opens a stream, and the answers to POSTs all come on that."""

from __future__ import annotations

from contextlib import suppress

import aiohttp

from gateway.cache.routes import where_to_mend
from gateway.exchange import Authorized, Exchange, cut_short
from gateway.legacy_sse.message_urls import MESSAGE_QUERY, allowed_message_url, open_message_url
from gateway.legacy_sse.streams import Stream
from gateway.process_state import ProcessState
from gateway.protocol import headers
from gateway.protocol.error_replies import last_events, may_have_run, past_deadline, whole_reply
from gateway.protocol.messages import BadRequest, Message
from gateway.proxy.relay import explanation_in, start_of_body
from gateway.senders.http import relay_reply, send_request
from gateway.senders.remote import RemoteSender
from installations.permits import Permit
from policy.failures.denial import Code, Denial
from policy.failures.error_bodies import saying


class LegacySseSender:
    def __init__(self, process: ProcessState) -> None:
        self._process = process

    async def send(self, exchange: Exchange, authorized: Authorized) -> None:
        if exchange.http_method == "GET":
            return await self._listen(exchange, authorized)
        require_message_url(exchange)
        return await self._post(exchange, authorized)

    async def answer_instead(self, exchange: Exchange, denial: Denial | None) -> None:
        if not is_to_message_url(exchange):
            if exchange.stream and exchange.reply.is_events and not exchange.reply.is_done:
                exchange.reply.add(exchange.stream.end(denial or cut_short("The stream was closed")))
            await RemoteSender(self._process).answer_instead(exchange, denial)
        # Once the 202 is out, a stream on another process already knows what to say at the deadline.
        elif denial and (exchange.stream or exchange.is_accepted_early or not exchange.reply.is_started):
            await self._refuse_message(exchange, where_to_mend(denial, exchange.session, exchange.route))

    async def _listen(self, exchange: Exchange, authorized: Authorized) -> None:
        process = self._process
        response, authorized = await send_request(process, exchange, authorized, authorized.route.url)
        mask, late_answers = authorized.credentials.mask, process.late_answers
        exchange.stream = stream = Stream(exchange.reply, exchange.qualifier, authorized.permit, mask, late_answers)
        if exchange.cookies:
            ids, session = authorized.route.session_ids, authorized.permit.caller.session
            stream.cookies = process.cookies.carry_in_message_url(stream.id, exchange.cookies.jar, ids, session)
        process.streams.here[stream.id] = stream
        try:
            await relay_reply(process, exchange, authorized, response, stream.note_answer)
        finally:
            del process.streams.here[stream.id]
            late_answers.note_ended(stream.id)

    async def _post(self, exchange: Exchange, authorized: Authorized) -> None:
        process, permit, requests = self._process, authorized.permit, _requests(exchange)
        stream_id, announced, cookies = open_message_url(exchange.query, permit)
        exchange.stream_id, exchange.cookies = stream_id, process.cookies.of_stream(stream_id, cookies)
        # The Endpoint may allow fewer paths than it did when the stream began.
        url = headers.dialled_url(allowed_message_url(announced, permit, authorized.credentials.mask))
        stream = process.streams.here.get(stream_id)
        # Before the request is sent, as its answer can overtake the 202.
        expected = stream.expect(requests) if stream else {}
        exchange.stream = stream

        await _require_accepted(exchange, *await send_request(process, exchange, authorized, url))
        if not exchange.is_accepted_early:
            await exchange.reply.whole(202, headers.own(), b"")
        exchange.is_accepted_early = False

        for message_id, future in expected.items():
            if isinstance(answer := await future, Denial):
                raise answer
            exchange.observed.answers[message_id] = answer
        if stream is None and (ids := [each.id for each in requests if each.id is not None]):
            late = where_to_mend(may_have_run(past_deadline(permit.policy)), exchange.session, authorized.route)
            process.streams.owe(stream_id, late, requests, in_seconds=permit.policy.limits.deadline_seconds)
            await process.late_answers.wait(stream_id, ids, exchange.observed.answers, needs_resuming=False)

    async def _refuse_message(self, exchange: Exchange, denial: Denial) -> None:
        is_told = await self._tell_on_stream(exchange, denial)
        if exchange.reply.is_started:
            return
        if is_told:
            await exchange.reply.whole(202, headers.own((b"hub-error", denial.code.encode())), b"")
        else:
            # Under a 200, the client would go on waiting.
            await exchange.reply.whole(*whole_reply(denial, exchange.messages, exchange.is_batch, as_error=True))

    async def _tell_on_stream(self, exchange: Exchange, denial: Denial) -> bool:
        requests, streams = _requests(exchange), self._process.streams
        if exchange.stream:
            if unanswered := exchange.stream.give_up_on(requests):
                await exchange.stream.tell(last_events(denial, unanswered))
            return bool(requests)
        if not (requests and (stream_id := exchange.stream_id or _stream_named_by(exchange))):
            return False
        if stream := streams.here.get(stream_id):
            await stream.tell(last_events(denial, requests))
            return True
        return streams.owe(stream_id, denial, requests)


def is_to_message_url(exchange: Exchange) -> bool:
    return exchange.http_method == "POST" and exchange.query.startswith(MESSAGE_QUERY)


def require_message_url(exchange: Exchange) -> None:
    if not is_to_message_url(exchange):
        raise BadRequest("This server speaks HTTP+SSE: GET this URL, then POST to the one that it names.", 405)


def _stream_named_by(exchange: Exchange) -> str:
    if exchange.route and isinstance(exchange.route.verdict, Permit):
        with suppress(BadRequest):
            return open_message_url(exchange.query, exchange.route.verdict)[0]
    return ""


def _requests(exchange: Exchange) -> list[Message]:
    return [message for message in exchange.messages if message.id is not None]


async def _require_accepted(exchange: Exchange, response: aiohttp.ClientResponse, authorized: Authorized) -> None:
    try:
        if 400 <= response.status < 500:
            # The server refused the message at the door, so nothing ran.
            exchange.was_sent = False
        # Reading a short body also lets the connection be used again.
        body = await start_of_body(response)
    finally:
        response.close()
    if not response.ok:
        said = saying(await explanation_in(body, authorized.credentials.mask, exchange.allowance.pacer))
        origin = authorized.permit.policy.origin
        raise Denial(Code.UNREACHABLE, f"{origin} refused the message with HTTP {response.status}{said}")
