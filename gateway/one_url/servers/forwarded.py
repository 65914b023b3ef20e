"""A request whose progress, log, questions and answer all go to the client."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec import Raw

from gateway.exchange import Authorized, Exchange
from gateway.one_url.request import Request
from gateway.one_url.servers import results, to_client
from gateway.one_url.servers.call import Call
from gateway.one_url.servers.large_results import LargeResult, begins_result
from gateway.one_url.servers.log_levels import pass_on_log_level
from gateway.one_url.servers.messages import ServerMessage
from gateway.one_url.servers.param_headers import headers_for_server
from gateway.one_url.servers.plain_results import plain_answer
from gateway.one_url.servers.replies import Flow, ServerReply
from gateway.one_url.wire import versions
from gateway.one_url.wire.errors import INVALID_PARAMS, MISSING_CAPABILITY, RESOURCE_NOT_FOUND, UNSUPPORTED_VERSION
from gateway.protocol.error_replies import GATEWAY_ERROR
from gateway.protocol.json_parts import Members, is_object, value_of
from gateway.protocol.messages import HEADER_MISMATCH
from gateway.protocol.waiting_caller import WaitingCaller
from policy.failures.denial import Code, Denial

_ELICITATION_REQUIRED = -32042
_ROUND_TRIP = ("inputResponses", "requestState")


class ForwardedCall(Call):
    def __init__(
        self, request: Request, qualifier: str, method: str, params: Mapping[str, object], tool: dict[str, Any] | None
    ) -> None:
        """`tool` is the pinned definition, whose schema says which arguments a modern server wants in headers."""
        super().__init__(request, qualifier, method, params)
        self._given, self._tool = params, tool
        # Set if a modern server wants a request again with this, and the client's era knows no such thing.
        self.state_to_return: Raw | None = None

    async def prepare(self, exchange: Exchange, authorized: Authorized) -> None:
        request, link = self.request, self.link
        request.outlives_client = link.is_modern and not request.client.is_modern
        reply = exchange.reply
        assert isinstance(reply, ServerReply)
        reply.holds_more = not results.passes_unfitted(request, link)
        request.servers_reply = link.inboxes.exchange.reply if link.inboxes else reply
        self.params = self._with_round_trip() if link.is_modern and request.client.is_modern else self._given
        await pass_on_log_level(request, link)
        await super().prepare(exchange, authorized)
        if link.is_modern and self._tool:
            exchange.headers |= await headers_for_server(request, self._tool, self.params.get("arguments"))

    def waiting_caller(self) -> WaitingCaller:
        request, outer = self.request, self.request.exchange
        params = self._with_round_trip() if request.client.is_modern else self._given
        token, key = request.meta.get("progressToken"), request.cancellation_key(outer.messages[0].id)
        return WaitingCaller(outer.began_by_clock, outer.raw_headers, params, token, key, request.reply.send)

    def meta(self) -> dict[str, object]:
        meta, request = super().meta(), self.request
        if "progressToken" in request.meta:
            meta["progressToken"] = self.id
        if self.link.is_modern:
            if request.client.is_modern:
                meta[versions.CAPABILITIES_KEY] = request.client.capabilities
            if (level := request.log_level) and request.reply.can_stream:
                meta[versions.LOG_LEVEL_KEY] = level
        return meta

    async def take(self, message: ServerMessage) -> None:
        request, link = self.request, self.link
        if not message.method:
            if self.is_answered or not message.answers(self.id):
                return
            if message.error is None and (text := plain_answer(request, message.result)):
                self.is_answered = True
                await request.answer(text)
            else:
                await self._pass_answer(message)
        elif message.method == to_client.PROGRESS:
            await to_client.pass_progress(request, link, message, self.id)
        elif not await to_client.pass_on(request, link, message):
            await to_client.pass_change(request, link, message)

    def flow_for(self, start: bytes) -> Flow | None:
        if self.is_answered or self.request.reply.is_batch or not begins_result(start):
            return None
        last_members = results.last_members(self.request, self.link, self.method)
        return LargeResult(self.request, self.qualifier, last_members, self._note_answered)

    def _with_round_trip(self) -> Mapping[str, object]:
        sent = self.request.params
        return {**self._given, **{key: sent[key] for key in _ROUND_TRIP if key in sent}}

    def _note_answered(self) -> None:
        self.is_answered = True

    async def _pass_answer(self, message: ServerMessage) -> None:
        request, status = self.request, 200
        if message.error is not None:
            error, status = self._fitted_error(await request.members(message.error))
            answer: dict[str, object] = {"id": request.id, "error": error}
        elif not is_object(message.result):
            raise Denial(Code.UNREACHABLE, f"{self.qualifier} answered with something that is not MCP.")
        else:
            result = await request.members(message.result)
            if self.link.is_modern and not request.client.is_modern and self._wants_another_round(result):
                return self._note_answered()
            answer = {"id": request.id, "result": await results.fitted(request, self.link, self.method, result)}
        text = await to_client.for_client(request, self.link, answer)
        self._note_answered()
        return await request.answer(text, status)

    def _wants_another_round(self, result: Members) -> bool:
        if value_of(result.get("resultType")) != "input_required":
            return False
        if "requestState" not in result or value_of(result.get("inputRequests", Raw(b"{}"))) != {}:
            sentence = f"{self.qualifier} needs more input, which only a client of MCP {self.link.version} can give it."
            raise Denial(Code.SERVER_ERROR, sentence)
        self.state_to_return = result["requestState"]
        return True

    def _fitted_error(self, given: Members) -> tuple[dict[str, object], int]:
        """And the HTTP status, which is never the server's: a 404 would say that the client's MCP session is gone."""
        code, is_modern = value_of(given.get("code")), self.request.client.is_modern
        # These two are about the Hub's request. The client would try to mend its own.
        if type(code) is not int or code in (HEADER_MISMATCH, UNSUPPORTED_VERSION):
            code = GATEWAY_ERROR
        elif code == RESOURCE_NOT_FOUND and is_modern:
            code = INVALID_PARAMS
        has_words = bytes(memoryview(given.get("message", b""))[:1]) == b'"'
        error = {"code": code, "message": given["message"] if has_words else f"{self.qualifier} gave an error."}
        status = 400 if code == MISSING_CAPABILITY and is_modern else 200
        if code == _ELICITATION_REQUIRED and isinstance(data := value_of(given.get("data")), dict):
            asked = data["elicitations"] if isinstance(data.get("elicitations"), list) else []
            named = [to_client.with_own_elicitation_id(self.link, each) for each in asked if isinstance(each, dict)]
            return error | {"data": data | {"elicitations": named}}, status
        return error | ({"data": given["data"]} if "data" in given else {}), status
