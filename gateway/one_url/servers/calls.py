"""The ways in which a method of the one URL reaches one server. Each raises a Denial if it can't."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import Any

from gateway.cache.routes import where_to_mend
from gateway.exchange import Authorized, Exchange, cut_short
from gateway.one_url.request import Request
from gateway.one_url.servers.call import Call, OptionalCall
from gateway.one_url.servers.forwarded import ForwardedCall
from gateway.one_url.servers.links.link import Link
from gateway.one_url.servers.links.opening import held_link, key_of, open_link
from gateway.one_url.servers.refusals import error_in
from gateway.one_url.wire.errors import RpcError
from gateway.protocol.error_replies import GATEWAY_ERROR
from gateway.protocol.json_parts import Members
from gateway.protocol.messages import Message
from gateway.steps.record import record
from policy.failures.denial import Code, Denial

# For a legacy client, the Hub itself comes back to a modern server that asks for nothing but that.
MAX_ROUNDS = 10
_PAUSE_A_ROUND_SECONDS = 0.05


async def forward(
    request: Request, qualifier: str, method: str, params: Mapping[str, object], tool: dict[str, Any] | None = None
) -> None:
    """Sends the request on, and the server's answer to the client. `params` has no `_meta`."""
    request.is_forwarded = True
    call, number = ForwardedCall(request, qualifier, method, params, tool), 1
    while True:
        try:
            await call.run()
        finally:
            # The reply refers to the request, and a cycle is freed late.
            request.servers_reply = None
        if request.is_answered:
            return
        call = _LaterRound(request, qualifier, method, {**params, "requestState": call.state_to_return}, tool)
        call.number = number = number + 1


class _LaterRound(ForwardedCall):
    """It pauses and gives up while it is being sent, so that its record says how the client's request ended."""

    number: int

    async def _send(self, exchange: Exchange, authorized: Authorized) -> None:
        await asyncio.sleep((self.number - 2) * _PAUSE_A_ROUND_SECONDS)
        await super()._send(exchange, authorized)

    def _wants_another_round(self, result: Members) -> bool:
        if (wants_another := super()._wants_another_round(result)) and self.number == MAX_ROUNDS:
            raise Denial(Code.SERVER_ERROR, f"{self.qualifier} still had no answer after {MAX_ROUNDS} rounds.")
        return wants_another


async def ask(
    request: Request,
    qualifier: str,
    method: str,
    params: Mapping[str, object],
    *,
    needs: str = "",
    is_recorded: bool = True,
    is_optional: bool = False,
) -> Members | None:
    """The members of the server's result, or None if it lacks the capability. Its error is raised as an RpcError."""
    if needs and needs not in (await link_to(request, qualifier, to_send=method)).capabilities:
        return None
    call = (OptionalCall if is_optional else Call)(request, qualifier, method, params)
    await call.run(is_counted=is_recorded)
    assert call.answer
    if call.answer.error is None:
        return await request.members(call.answer.result)
    code, words = await error_in(call.answer, request.exchange.allowance.pacer)
    raise RpcError(code if type(code) is int else GATEWAY_ERROR, words or f"{qualifier} gave an error.")


async def link_to(request: Request, qualifier: str, *, to_send: str = "") -> Link:
    """If there is no link to be had, the method `to_send` is recorded as having failed at that server."""
    outer = request.exchange
    unsent = Exchange("POST", qualifier, b"", outer.reply, session=request.session, messages=[Message(to_send, 0)])
    failure = None
    try:
        _, route = await request.process.cache.route(outer.token_digest, qualifier, wake=False)
        unsent.route = route
        if isinstance(permit := route.verdict, Denial):
            raise Denial(permit.code, permit.sentence)
        unsent.permit = permit
        return held_link(request, key_of(request, permit)) or await open_link(request, qualifier, route, permit)
    except Denial as denial:
        failure = unsent.observed.fault = Denial(denial.code, denial.sentence)
        raise where_to_mend(denial, request.session, unsent.route) from None
    except asyncio.CancelledError:
        failure = outer.interruption or cut_short("The Hub stopped waiting")
        raise
    finally:
        if failure and to_send:
            record(request.process, unsent, failure)
