"""Sends to a remote server on the Streamable HTTP transport, where each request has its own reply."""

from __future__ import annotations

from functools import partial

from gateway.cache.routes import where_to_mend
from gateway.exchange import Authorized, Exchange, cut_short
from gateway.process_state import ProcessState
from gateway.protocol.error_replies import last_events, whole_reply
from gateway.protocol.headers import SESSION_ID
from gateway.proxy.relay import SPOILED_END
from gateway.senders.http import relay_reply, send_request
from policy.failures.denial import Denial


class RemoteSender:
    def __init__(self, process: ProcessState) -> None:
        self._process = process

    async def send(self, exchange: Exchange, authorized: Authorized) -> None:
        route, late_answers = authorized.route, self._process.late_answers
        response, authorized = await send_request(self._process, exchange, authorized, route.url)
        on_other_answer = None
        if exchange.is_listening and response.ok and "last-event-id" in exchange.headers:
            late_answers.note_resumed(channel := route.session_ids.channel(exchange.mcp_session))
            on_other_answer = partial(late_answers.note_answer, channel)
        to_resume = await relay_reply(self._process, exchange, authorized, response, on_other_answer)
        if to_resume and not (exchange.is_listening or exchange.reply.is_the_hubs_own):
            # The caller has had all of this reply. Only the record waits for the answer.
            channel = route.session_ids.channel(response.headers.get(SESSION_ID, exchange.mcp_session))
            await late_answers.wait(channel, to_resume, exchange.observed.answers, needs_resuming=True)

    async def answer_instead(self, exchange: Exchange, denial: Denial | None) -> None:
        reply = exchange.reply
        if not reply.is_started:
            denial = where_to_mend(denial or cut_short("The stream was closed"), exchange.session, exchange.route)
            await reply.whole(*whole_reply(denial, exchange.messages, exchange.is_batch))
        elif reply.is_events and not reply.is_done:
            waiting = list(exchange.screen.unanswered.values()) if exchange.screen else exchange.messages
            last = last_events(where_to_mend(denial, exchange.session, exchange.route), waiting) if denial else b""
            await reply.finish(SPOILED_END * reply.in_mid_event + last)
        # Half a JSON body can take no last words. Leaving it unfinished breaks the connection, which says enough.
