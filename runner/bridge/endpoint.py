"""Streamable HTTP, for the servers that leases have launched."""

from __future__ import annotations

import asyncio
from functools import partial

from aiohttp import web

from formats.hosted.runner_api import Fault
from runner.bridge import messages
from runner.bridge.calls import Call, Kind
from runner.bridge.connection import Connection
from runner.bridge.conversation import Conversation
from runner.bridge.mcp_sessions import REMEMBERED_METHODS, SessionMemory, handshake_in, new_session_id, unknown_session
from runner.bridge.messages import DISCOVER, MODERN_VERSION, BadMessage, Message, value_at
from runner.bridge.opening import PLAIN_HANDSHAKE, HandshakeRefused, NotModern, Opener
from runner.bridge.replies import Reply, json_response
from runner.faults import FaultError
from runner.leases.launched import Launched
from runner.leases.table import Leases

SESSION_ID = "Mcp-Session-Id"
MAX_BATCH = 100


class Endpoint:
    def __init__(self, leases: Leases) -> None:
        self._leases, self._opener, self._memory = leases, Opener(), SessionMemory()
        # By key, and by Mcp-Session-Id or kind. A stream hears only its own key's process, whose values its Hub masks.
        self._conversations: dict[tuple[str, str | Kind], Conversation] = {}

    async def post(self, request: web.BaseRequest, key: str, body: bytes) -> web.StreamResponse:
        parsed = messages.read(messages.one_line(body))
        if parsed is None:
            raise BadMessage("The body is not a JSON-RPC message.", code=messages.PARSE_ERROR)
        is_batch, given = (True, parsed) if isinstance(parsed, list) else (False, [parsed])
        if is_batch and (not 0 < len(given) <= MAX_BATCH or any(each.method == "initialize" for each in given)):
            raise BadMessage(f"A batch holds 1 to {MAX_BATCH} messages, and no initialize.")
        if given[0].method == "initialize":
            return await self._initialize(key, given[0])

        session_id = request.headers.get(SESSION_ID, "")
        is_modern = not session_id and (given[0].method == DISCOVER or _names_modern_version(request))
        conversation = self._conversation(key, session_id or (Kind.MODERN if is_modern else Kind.PLAIN))
        requests = [each for each in given if each.is_request]
        if len(requests) < len(given):
            for message in given:
                if not message.is_request:
                    await conversation.tell(message)
            if not requests:
                return web.Response(status=202)
            conversation = self._conversation(key, session_id or conversation.audience.kind)

        takes_events = "text/event-stream" in request.headers.get("Accept", "")
        unread = conversation.audience.unread
        reply = Reply(unread, answers=len(requests), takes_events=takes_events, is_batch=is_batch)
        calls: list[Call] = []
        try:
            for message in requests:
                if message.method == "ping":
                    _answer_ping(message, reply, is_modern=is_modern)
                else:
                    calls.append(self._call(message, reply, session_id))
            if calls:
                await self._send(conversation, calls, self._leases.launched(key), session_id)
            return await reply.send(request)
        finally:
            for call in calls:
                conversation.release(call)
            reply.close()

    async def get(self, request: web.BaseRequest, key: str) -> web.StreamResponse:
        """The stream needs no lease, and outlasts processes. If it ended, its client would open another at once."""
        session_id = request.headers.get(SESSION_ID, "")
        if not session_id and _names_modern_version(request):
            return web.Response(status=405, headers={"Allow": "POST"})
        conversation = self._conversation(key, session_id or Kind.PLAIN)
        stream = Reply(conversation.audience.unread, answers=1, takes_events=True)
        conversation.add_stream(stream)
        try:
            return await stream.send(request)
        finally:
            conversation.audience.streams.remove(stream)
            stream.close()

    def delete(self, request: web.BaseRequest, key: str) -> web.StreamResponse:
        if not (session_id := request.headers.get(SESSION_ID, "")):
            return web.Response(status=405, headers={"Allow": "GET, POST"})
        self._conversation(key, session_id).end("It was stopped, because its client ended the MCP session.")
        del self._conversations[key, session_id]
        self._memory.end(session_id)
        return web.Response(status=200)

    def forget_unused(self, now: float) -> None:
        self._conversations = {name: each for name, each in self._conversations.items() if not each.is_unused}
        self._opener.forget_old(now)

    def close(self) -> None:
        for conversation in self._conversations.values():
            conversation.end("It was stopped, because the runner is shutting down.")

    def _conversation(self, key: str, name: str | Kind) -> Conversation:
        if isinstance(name, str) and self._memory.has_ended(name):
            raise unknown_session()
        if (conversation := self._conversations.get((key, name))) is None:
            if isinstance(name, str):
                handshake_in(name)
            conversation = self._conversations[key, name] = Conversation(
                name if isinstance(name, Kind) else Kind.SESSION
            )
        return conversation

    async def _initialize(self, key: str, message: Message) -> web.StreamResponse:
        if not message.is_request:
            raise BadMessage("initialize needs an id.")
        session_id, launched = new_session_id(message), self._leases.launched(key)
        conversation = self._conversation(key, session_id)
        try:
            connection = await conversation.open(
                partial(self._opener.open_legacy, launched, conversation.audience, bytes(message.params), ())
            )
        except HandshakeRefused as refused:
            if (modern := self._conversations.get((key, Kind.MODERN))) and modern.running:
                return json_response(400, _ask_for_modern(message, refused.answer))
            return json_response(200, messages.answer(message.id, refused.answer))
        response = json_response(200, messages.answer(message.id, connection.greeting))
        response.headers[SESSION_ID] = session_id
        return response

    def _call(self, message: Message, reply: Reply, session_id: str) -> Call:
        call = Call(message, reply)
        if session_id and message.method in REMEMBERED_METHODS:
            self._memory.check_room(session_id, message)
            call.on_success = partial(self._memory.note, session_id, message)
        return call

    async def _send(self, conversation: Conversation, calls: list[Call], launched: Launched, session_id: str) -> None:
        audience, first = conversation.audience, calls[0].message
        is_probe = audience.kind is Kind.MODERN and first.method == DISCOVER and not conversation.running

        async def opening() -> Connection:
            if audience.kind is Kind.MODERN:
                return await self._opener.open_modern(launched, audience, is_probe=is_probe)
            handshake = handshake_in(session_id) if session_id else PLAIN_HANDSHAKE
            return await self._opener.open_legacy(launched, audience, handshake, self._memory.to_replay(session_id))

        try:
            if not is_probe:
                return await conversation.send(calls, launched, opening)
            if not self._opener.is_legacy(launched):
                async with asyncio.timeout(self._opener.seconds_for_probe(launched)):
                    return await conversation.send(calls, launched, opening)
        except (NotModern, TimeoutError):
            pass
        except FaultError as error:
            # If the server can't start at all, the initialize that follows will say why.
            if not (is_probe and error.fault in (Fault.CANNOT_START, Fault.BACKING_OFF)):
                raise
        raise BadMessage(f"The server has not answered in MCP {MODERN_VERSION}: send initialize.", first.id)


def _names_modern_version(request: web.BaseRequest) -> bool:
    return request.headers.get("MCP-Protocol-Version", "") >= MODERN_VERSION


def _ask_for_modern(initialize: Message, refusal: Message) -> bytes:
    """For a server that answered server/discover too late for its client. On this error, the client asks again."""
    versions = {"supported": [MODERN_VERSION], "requested": value_at(initialize.params, "protocolVersion")}
    sentence = f"The server speaks MCP {MODERN_VERSION}, and refused initialize: {value_at(refusal.error, 'message')}"
    error = {"code": messages.UNSUPPORTED_VERSION, "message": sentence, "data": versions}
    return b'{"jsonrpc":"2.0","id":%b,"error":%b}' % (initialize.id, messages.encode(error))


def _answer_ping(ping: Message, reply: Reply, *, is_modern: bool) -> None:
    """A ping neither starts a process nor keeps one."""
    if is_modern:
        reply.status = 404
        reply.add_answer(messages.error(ping.id, messages.METHOD_NOT_FOUND, f"MCP {MODERN_VERSION} has no ping."))
    else:
        reply.add_answer(messages.result(ping.id, b"{}"))
