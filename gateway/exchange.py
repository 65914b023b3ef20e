"""One request through the Gateway, from its token to its record."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import aiohttp
from starlette.types import Receive, Scope, Send
from yarl import URL

from core.tokens import bearer_digest
from gateway.cache.routes import LiveSession, Route, where_to_mend
from gateway.legacy_sse.streams import Stream
from gateway.limits.rates import MAX_REQUEST_BYTES, UPLOAD_SECONDS
from gateway.protocol import headers
from gateway.protocol.error_replies import ServerFault, last_events, may_have_run, whole_answer
from gateway.protocol.messages import TOOL_CALL, BadRequest, Id, Message, check_mirrored_headers, read_messages
from gateway.protocol.paths import PREFIX
from gateway.protocol.reply import Reply
from gateway.proxy.pools import Body
from gateway.proxy.relay import SPOILED_END, Relay, explanation_in
from gateway.proxy.screening import BULK_METHODS, Screen
from gateway.records.outcomes import Answer, Observed
from gateway.records.writer import Record
from gateway.steps.authorize import check_message
from gateway.watches import Guards
from installations.credentials.headers import Credentials, are_fixed
from installations.permits import Permit
from policy.connection_failures import CredentialRefused, denial_for_error, redirected
from policy.denial import Code, Denial
from policy.error_bodies import saying
from policy.traffic_decision import EndpointPolicy

if TYPE_CHECKING:
    from gateway.app import Gateway

_MAX_PREPARATIONS = 8
_LAST_WORDS_SECONDS = 1
# They finish calls that were already counted.
_FREE_OF_RATE = ("", "notifications/cancelled")


class Exchange:
    def __init__(self, gateway: Gateway, scope: Scope, receive: Receive, send: Send) -> None:
        self._gateway, self._scope, self._receive, self._reply = gateway, scope, receive, Reply(send)
        self._task = asyncio.current_task()
        self.qualifier: str = scope["path"][len(PREFIX) :].removesuffix("/")
        self.token_digest = ""
        self.session: LiveSession | None = None
        self.route: Route | None = None
        self.permit: Permit | None = None
        self.is_listening = scope["method"] == "GET"
        self._messages: list[Message] = []
        self._is_batch = self._is_content = False
        self._body: Body | None = None
        self._screen: Screen | None = None
        self._observed = Observed(scope["method"])
        # The server's own id, if the request is part of an MCP session.
        self._mcp_session = ""
        # Set while this is the GET of the HTTP+SSE transport.
        self.stream: Stream | None = None
        self._forwarded_at = 0.0
        self._is_interrupted = False
        self._interruption: Denial | None = None

    async def run(self) -> None:
        began, clock = time.time(), time.perf_counter()
        denial = None
        try:
            await self._serve()
        except Denial as raised:
            # Its traceback would keep the request's body until the next collection.
            denial = raised.with_traceback(None)
        except asyncio.CancelledError:
            if not self._is_interrupted:
                self._record(began, clock, self._as_it_stands(_cut_short("The Hub stopped")))
                raise
            assert self._task
            self._task.uncancel()
            denial = self._interruption
        finally:
            self._is_interrupted = True
            self._gateway.release(self)
        told = self._as_it_stands(denial)
        self._record(began, clock, told)
        self._note_health()
        if told or not self._reply.is_done:
            status = denial.status if isinstance(denial, BadRequest | ServerFault) else None
            # A caller that has stopped reading must not keep a revoked stream open.
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_WORDS_SECONDS):
                    await self._answer(told, status)

    def interrupt(self, denial: Denial | None) -> None:
        """Ends it now. None closes a listening stream with no error, so that its client simply opens another."""
        if self._task and not self._is_interrupted:
            self._is_interrupted, self._interruption = True, denial
            self._task.cancel()

    def carry_on_under(self, permit: Permit) -> None:
        if self.is_listening and self.permit not in (None, permit):
            self.interrupt(None)
        elif self._screen:
            self._screen.rules = permit.tools

    async def _serve(self) -> None:
        scope, gateway = self._scope, self._gateway
        self.token_digest = bearer_digest(headers.authorization(scope["headers"]))
        self.session = await gateway.cache.session(self.token_digest)
        outward = headers.outward(scope["headers"])
        if scope["method"] not in ("GET", "POST", "DELETE"):
            raise BadRequest("The Gateway takes GET, POST and DELETE.", 405)
        body = await self._read_body()
        if scope["method"] == "POST":
            self._messages, self._is_batch = read_messages(body, outward)
            self.is_listening = not self._is_batch and self._messages[0].method == "subscriptions/listen"
            self._is_content = all(message.method in BULK_METHODS for message in self._messages)
        check_mirrored_headers(self._messages, outward)

        await gateway.pools.convoy
        route, permit, credentials = await self._prepare()
        gateway.admit(self)
        if headers.SESSION_ID in outward:
            self._mcp_session = outward[headers.SESSION_ID] = route.session_ids.verified(outward[headers.SESSION_ID])
        try:
            self._apply_rules(permit)
        except Denial as denial:
            raise await self._with_fresh_pins(denial, route, permit) from None

        self._forwarded_at = time.monotonic()
        gateway.watches.add(self._watch_call)
        try:
            await self._forward(route, permit, credentials, outward, body)
        except Denial as denial:
            self._observed.fault = denial
            raise
        finally:
            gateway.watches.remove(self._watch_call)

    async def _read_body(self) -> bytes:
        chunks, size = [], 0
        self._gateway.watches.add(self._watch_upload)
        try:
            while True:
                message = await self._receive()
                if message["type"] == "http.disconnect":
                    raise BadRequest("The request was cut short.")
                chunks.append(message["body"])
                if (size := size + len(chunks[-1])) > MAX_REQUEST_BYTES:
                    raise Denial(Code.TOO_LARGE, f"A request may be at most {MAX_REQUEST_BYTES // 2**20} MiB.")
                if not message.get("more_body"):
                    return b"".join(chunks)
        finally:
            self._gateway.watches.remove(self._watch_upload)

    async def _prepare(self) -> tuple[Route, Permit, Credentials]:
        """Looks again after every wait, so that what it returns is current."""
        renewed = None
        for _ in range(_MAX_PREPARATIONS):
            self.session, self.route = await self._gateway.cache.route(self.token_digest, self.qualifier)
            route, permit = self.route, self.route.verdict
            if isinstance(permit, Denial):
                raise Denial(permit.code, permit.sentence)
            if not permit.tools.is_pinned:
                await self._gateway.slow_work.pin_first(self.session, route)
            elif route.credentials is None or (renewed is not route and route.credentials.renew_at <= time.time()):
                await self._renew(renewed := route, permit)
            else:
                self.permit = permit
                return route, permit, route.credentials
        raise Denial(Code.UNREACHABLE, "The Installation kept changing while the Gateway prepared it: try again.")

    async def _renew(self, route: Route, permit: Permit) -> None:
        try:
            await self._gateway.slow_work.renew(route, permit)
        except Denial as denial:
            self.permit, self._observed.fault = permit, denial
            raise

    def _apply_rules(self, permit: Permit) -> None:
        assert self.session
        calls = sum(message.method not in _FREE_OF_RATE for message in self._messages) if self._messages else 1
        self._gateway.rates.spend(self.session.subject, permit.policy, calls)
        for message in self._messages:
            check_message(message, permit.tools, permit.caller.session)

    async def _with_fresh_pins(self, denial: Denial, route: Route, permit: Permit) -> Denial:
        if denial.code == Code.TOOL_DRIFT:
            # The server may have undone its change.
            self._gateway.slow_work.verify_soon(permit)
        elif denial.code == Code.UNKNOWN_TOOL:
            # Only the server can say whether it is a typo, or a tool that it has added since it was last asked.
            await self._gateway.slow_work.verify_now(route, permit)
            _, permit, _ = await self._prepare()
            for message in self._messages:
                check_message(message, permit.tools, permit.caller.session)
        return denial

    async def _forward(
        self, route: Route, permit: Permit, credentials: Credentials, outward: dict[str, str], body: bytes
    ) -> None:
        url = self._target(route, permit, credentials)
        for may_renew in (True, False):
            try:
                response = await self._send(url, permit, credentials, outward, body)
                break
            except CredentialRefused as refused:
                # Refused at the door, so nothing ran.
                self._body = None
                credentials = await self._after_refusal(route, permit, credentials, refused, may_renew)
        try:
            await self._pass_on(response, route, permit, credentials)
        finally:
            # A connection whose reply was read to its end is already back in the pool.
            if not response.closed:
                response.close()

    async def _after_refusal(
        self, route: Route, permit: Permit, sent: Credentials, refused: CredentialRefused, may_renew: bool
    ) -> Credentials:
        try:
            return await self._gateway.slow_work.after_refusal(route, permit, sent, refused, may_renew=may_renew)
        except CredentialRefused:
            # A server may forbid one tool to a credential that is good for the rest.
            if refused.status == 403 and self._is_content and "invalid_token" not in refused.challenge:
                sentence = f"{permit.policy.origin} refused this call with HTTP 403{saying(refused.words)}"
                raise Denial(Code.SERVER_ERROR, sentence) from None
            raise

    def _target(self, route: Route, permit: Permit, credentials: Credentials) -> URL:
        if permit.transport == "sse" and self._scope["method"] != "GET":
            raise BadRequest("This server speaks HTTP+SSE: GET this URL, then POST to the one that it names.", 405)
        return route.url

    async def _pass_on(
        self, response: aiohttp.ClientResponse, route: Route, permit: Permit, credentials: Credentials
    ) -> None:
        slow_work, late_answers, stream = self._gateway.slow_work, self._gateway.late_answers, None
        on_other_answer: Callable[[Id, Answer], None] | None = None
        if permit.transport == "sse":
            self.stream = stream = Stream(self._reply, self._scope["path"], permit, credentials.mask, late_answers)
            self._gateway.streams.here[stream.id], on_other_answer = stream, stream.note_answer
        elif self.is_listening and response.ok and "last-event-id" in response.request_info.headers:
            late_answers.note_resumed(channel := route.session_ids.channel(self._mcp_session))
            on_other_answer = partial(late_answers.note_answer, channel)
        self._screen = screen = Screen(
            self._messages,
            self._observed.answers,
            permit.tools,
            permit.caller.session,
            credentials.pin_mask,
            on_other_answer,
        )
        screen.wants_check = permit.check_fails and response.ok

        async def take_note() -> None:
            if screen.news:
                # Before the agent hears the reply, so that its next call already meets the change.
                news, screen.news = screen.news, []
                await slow_work.record(route, permit, news)
            if screen.wants_check:
                screen.wants_check = False
                slow_work.verify_soon(permit)

        relay = Relay(
            response,
            self._reply,
            screen,
            credentials.mask,
            permit.policy,
            is_content=self._is_content,
            is_listening=self.is_listening,
            take_note=take_note,
            stream=stream,
            later_tokens=partial(self._later_tokens, permit) if self.is_listening and not are_fixed(permit) else None,
        )
        await relay.run(headers.back(response.raw_headers, route.session_ids, credentials.mask))
        if relay.is_resumable and screen.unanswered and not self.is_listening:
            # The caller has had all of this reply. Only the record waits for the answer.
            channel = route.session_ids.channel(response.headers.get(headers.SESSION_ID, self._mcp_session))
            await late_answers.wait(channel, screen.unanswered, self._observed.answers, needs_resuming=True)

    async def _later_tokens(self, permit: Permit) -> list[str]:
        """Those that the Session's requests carry by now, which the server may echo on a stream that is older."""
        _, route = await self._gateway.cache.route(self.token_digest, self.qualifier, wake=False)
        tokens = [route.credentials.hub_token, route.credentials.account_token] if route.credentials else []
        return list(filter(None, [*tokens, await self._gateway.slow_work.stored_token(permit)]))

    async def _send(
        self, url: URL, permit: Permit, credentials: Credentials, outward: dict[str, str], body: bytes
    ) -> aiohttp.ClientResponse:
        origin, pools = permit.policy.origin, self._gateway.pools
        self._body = Body(body) if self._messages else None
        sent = outward | credentials.headers
        pools.convoy.join()
        try:
            response = await pools.client(permit.egress).request(
                self._scope["method"], url, headers=sent, data=self._body, allow_redirects=False
            )
        except Exception as error:
            if self._body and self._body.was_sent:
                raise Denial(Code.UNREACHABLE, f"{origin} dropped the connection.") from None
            raise denial_for_error(origin, error) from None
        finally:
            pools.convoy.leave()
        self._observed.status = status = response.status
        if status < 300 or (status >= 400 and status not in (401, 403)):
            return response
        try:
            if status < 400:
                raise redirected(origin)
            words = await explanation_in(response, credentials.mask)
            challenge = response.headers.get("WWW-Authenticate", "")
            raise CredentialRefused(origin, status, challenge, words, sent_any=permit.sends_credentials)
        finally:
            response.close()

    def _watch_upload(self) -> Guards:
        too_slow = BadRequest(f"The request did not arrive within {UPLOAD_SECONDS} s.", 408)
        return [asyncio.get_running_loop().call_later(UPLOAD_SECONDS, self.interrupt, too_slow)]

    def _watch_call(self) -> Guards:
        caller = asyncio.create_task(self._watch_caller())
        if self.is_listening:
            return [caller]
        assert self.permit
        policy = self.permit.policy
        left = self._forwarded_at + policy.limits.deadline_seconds - time.monotonic()
        return [caller, asyncio.get_running_loop().call_later(left, self._pass_deadline, policy)]

    def _pass_deadline(self, policy: EndpointPolicy) -> None:
        # Once the reply is done, it may be the caller that never came back for the answer.
        if not self._reply.is_done:
            self._observed.fault = past_deadline(policy)
        self.interrupt(past_deadline(policy))

    async def _watch_caller(self) -> None:
        await self._receive()
        if not self._reply.is_done:
            self.interrupt(None if self.is_listening else _cut_short("The caller left"))

    def _as_it_stands(self, denial: Denial | None) -> Denial | None:
        """The one place that tells `unreachable` from `outcome_unknown`: by whether the request went out."""
        if denial is None or self.is_listening or not (self._body and self._body.was_sent):
            return denial
        if self._reply.is_events and self._screen and not self._screen.unanswered:
            return None
        return denial if denial.code == Code.REDIRECTED else may_have_run(denial)

    async def _answer(self, denial: Denial | None, status: int | None) -> None:
        reply = self._reply
        if not reply.is_started:
            denial = denial or _cut_short("The stream was closed")
            denial = where_to_mend(denial, self.session, self.route)
            await reply.whole(*whole_answer(denial, self._messages, self._is_batch, status))
        elif reply.is_events and not reply.is_done:
            waiting = list(self._screen.unanswered.values()) if self._screen else []
            last = last_events(where_to_mend(denial, self.session, self.route), waiting) if denial else b""
            if self.stream:
                last = self.stream.end(denial or _cut_short("The stream was closed")) + last
            await reply.finish(SPOILED_END * reply.in_mid_event + last)
        # Half a JSON body can take no last words. Leaving it unfinished breaks the connection, which says enough.

    def _record(self, began: float, clock: float, denial: Denial | None) -> None:
        if self.session is None:
            return
        seconds = time.perf_counter() - clock
        for message in self._messages or [Message(self._scope["method"], None)]:
            tool = (message.name or "")[:300] if message.method == TOOL_CALL else ""
            method = message.method or "response"
            outcome = self._observed.outcome(
                message, denial, was_relayed=self._reply.is_started, is_listening=self.is_listening
            )
            self._gateway.records.waiting.append(
                Record(began, self.session, self.route, self.qualifier[:80], method, tool, outcome, seconds)
            )

    def _note_health(self) -> None:
        permit, observed, health = self.permit, self._observed, self._gateway.health
        if permit is None:
            return
        if self._is_content and observed.has_worked:
            health.note_success(permit)
            if not observed.has_fault:
                return
        name = (self._messages[0].name or "") if self._messages else ""
        was_sent = bool(self._body and self._body.was_sent)
        failure = observed.failure(
            permit.policy.origin, name, was_sent=was_sent, in_mcp_session=bool(self._mcp_session)
        )
        if self._is_content and failure and not observed.has_worked:
            health.note_failure(permit, failure)
        # An agent whose handshake fails never gets as far as a call, so only a check can tell of that.
        if observed.has_fault or (failure and not self._is_content):
            # Clients try these on servers that may not have them, so a failing status says nothing.
            is_optional = not self._messages or self._messages[0].method == "server/discover"
            if not (is_optional and observed.status >= 400):
                # One failure proves little, but a check soon tells whether the server is down.
                self._gateway.slow_work.verify_soon(permit)


def past_deadline(policy: EndpointPolicy) -> Denial:
    owner = f"the deadline_seconds that an operator set for the {policy.tier} tier or its Endpoint"
    return _cut_short(f"{policy.origin} took over {policy.limits.deadline_seconds} s, {owner},")


def _cut_short(why: str) -> Denial:
    return Denial(Code.UNREACHABLE, f"{why} before the answer came.")
