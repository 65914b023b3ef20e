"""A POST of the HTTP+SSE transport. Its client ignores the reply's body, and reads the answer from its stream."""

from __future__ import annotations

from functools import cached_property

import aiohttp
from yarl import URL

from gateway.cache.routes import Route, where_to_mend
from gateway.exchange import Exchange, past_deadline
from gateway.legacy_sse.streams import Stream, opened_address
from gateway.protocol import headers
from gateway.protocol.error_replies import last_events, may_have_run, whole_answer
from gateway.protocol.messages import BadRequest, Message
from gateway.proxy.relay import explanation_in
from installations.credentials.headers import Credentials
from installations.permits import Permit
from installations.sse_message_urls import message_url
from policy.denial import Code, Denial
from policy.error_bodies import saying


class SsePost(Exchange):
    # The stream, if it is at this process and has been told to expect our answers.
    _expecting: Stream | None = None

    @cached_property
    def _requests(self) -> list[Message]:
        return [message for message in self._messages if message.id is not None]

    def _target(self, route: Route, permit: Permit, credentials: Credentials) -> URL:
        self._stream_id, announced = opened_address(self._scope["query_string"], permit)
        # The Endpoint may lend fewer paths than it did when the stream began.
        url = headers.dialled_url(message_url(permit, announced, credentials.mask))
        if stream := self._gateway.streams.here.get(self._stream_id):
            # Before it is sent, as the answer can overtake the 202.
            self._expected, self._expecting = stream.expect(self._requests), stream
        return url

    async def _pass_on(
        self, response: aiohttp.ClientResponse, route: Route, permit: Permit, credentials: Credentials
    ) -> None:
        if not response.ok:
            if response.status < 500:
                # Refused at the door, so nothing ran.
                self._body = None
            said = saying(await explanation_in(response, credentials.mask))
            raise Denial(
                Code.UNREACHABLE, f"{permit.policy.origin} refused the message with HTTP {response.status}{said}"
            )
        # Reading a short body lets the connection be used again.
        await response.content.read(1024)
        await self._reply.whole(202, headers.own(), b"")
        if self._expecting is None:
            late = where_to_mend(may_have_run(past_deadline(permit.policy)), self.session, route)
            seconds = permit.policy.limits.deadline_seconds
            self._gateway.streams.owe(self._stream_id, late, self._requests, in_seconds=seconds)
            if ids := [each.id for each in self._requests if each.id is not None]:
                await self._gateway.late_answers.wait(
                    self._stream_id, ids, self._observed.answers, needs_resuming=False
                )
            return
        for message_id, expected in self._expected.items():
            if isinstance(answer := await expected, Denial):
                raise answer
            self._observed.answers[message_id] = answer

    async def _answer(self, denial: Denial | None, status: int | None) -> None:
        # Once the 202 is out, a stream on another process already knows what to say at the deadline.
        if denial is None or (self._reply.is_started and self._expecting is None):
            return
        denial = where_to_mend(denial, self.session, self.route)
        is_told = await self._tell_on_stream(denial)
        if self._reply.is_started:
            return
        if is_told:
            await self._reply.whole(202, headers.own((b"hub-error", denial.code.encode())), b"")
        else:
            # Under a 200, the client would go on waiting.
            await self._reply.whole(*whole_answer(denial, self._messages, self._is_batch, status, as_error=True))

    async def _tell_on_stream(self, denial: Denial) -> bool:
        if stream := self._expecting:
            if unanswered := stream.give_up_on(self._requests):
                await stream.tell(last_events(denial, unanswered))
            return bool(self._requests)
        if not (self._requests and self.route and isinstance(self.route.verdict, Permit)):
            return False
        try:
            stream_id, _ = opened_address(self._scope["query_string"], self.route.verdict)
        except BadRequest:
            return False
        if stream := self._gateway.streams.here.get(stream_id):
            await stream.tell(last_events(denial, self._requests))
            return True
        return self._gateway.streams.owe(stream_id, denial, self._requests)
