"""JSON-RPC with one process: sends clients' messages, and finds the reply that each of the server's belongs on."""

from __future__ import annotations

import asyncio
import itertools
import time
from functools import partial

from formats.hosted.runner_api import Fault
from runner.bridge import messages
from runner.bridge.calls import Audience, Call, Kind
from runner.bridge.messages import CANCELLED, LISTEN, PROGRESS, Json, Message, raw_at, replaced
from runner.bridge.replies import MAX_UNREAD_BYTES, Reply
from runner.bridge.unasked import Unasked
from runner.faults import FaultError
from runner.processes.process import Owner, Process

_SUBSCRIPTION_ID = ("_meta", f"{messages.META_PREFIX}subscriptionId")
_UNREADABLE = "The server answered with JSON that is broken or too deep. The request may have taken effect."
_MODERN_STATUSES: dict[object, int] = {
    messages.METHOD_NOT_FOUND: 404,
    messages.HEADER_MISMATCH: 400,
    messages.MISSING_CAPABILITY: 400,
    messages.UNSUPPORTED_VERSION: 400,
}


class Connection:
    def __init__(self, owner: Owner, audience: Audience) -> None:
        self.audience, self.is_opening = audience, True
        self.process = Process(owner, self)
        # The server's answer to the handshake.
        self.greeting = Message()
        self.unasked = Unasked(self.process.write)
        self._ids = itertools.count(1)
        # By the id or token that the server knows.
        self.calls: dict[bytes, Call] = {}
        self._listens: dict[bytes, Call] = {}
        self._by_token: dict[bytes, Call] = {}
        self._own_requests: dict[bytes, asyncio.Future[Message | None]] = {}

    def is_busy(self) -> bool:
        return self.is_opening or bool(self.calls or self.audience.waiting)

    def ask(self, method: str, params: Json) -> asyncio.Future[Message | None]:
        """Sends a request of the runner's own. Its answer is None if the process ends first."""
        request_id, answer = b"%d" % next(self._ids), asyncio.get_running_loop().create_future()
        if self.process.how:
            answer.set_result(None)
        self._own_requests[request_id] = answer
        self.process.write(messages.request(request_id, method, params))
        return answer

    def send(self, call: Call) -> None:
        message = call.message
        params, call.sent_id = message.params, b"%d" % next(self._ids)
        if token := raw_at(params, "_meta", "progressToken"):
            # An MCP session keeps its own tokens, which a task goes on using after its request has been answered.
            call.token, call.sent_token = token, messages.canonical(token)
            if self.audience.kind is not Kind.SESSION:
                call.sent_token = call.sent_id
                params = replaced(params, call.sent_id, "_meta", "progressToken")
            self._by_token[call.sent_token] = call
        (self._listens if message.method == LISTEN else self.calls)[call.sent_id] = call
        call.withdraw = partial(self._withdraw, call.sent_id)
        self.process.write(messages.request(call.sent_id, message.method, params))
        self.unasked.hand_requests_to(call.reply)

    def on_line(self, line: bytes) -> bool:
        """Returns whether the line was MCP."""
        parsed = messages.read(line) if line.lstrip()[:1] in (b"{", b"[") else None
        if isinstance(parsed, Message):
            # Only these are taken apart, to replace a token or an id.
            is_rewritten = not parsed.is_request if parsed.method else bytes(parsed.id) in self._listens
            return not (is_rewritten and messages.has_too_many_values(line)) and self._route(parsed)
        if parsed is None and (call := self._take(messages.id_of_unreadable(line))):
            call.reply.add_answer(messages.error(call.message.id, messages.INTERNAL_ERROR, _UNREADABLE))
            return True
        return sum(map(self._route, parsed or ())) > 0

    def is_behind(self) -> bool:
        return self.audience.unread.size > MAX_UNREAD_BYTES

    async def catch_up(self) -> None:
        await self.audience.unread.wait_for_room()

    def on_end(self, how: str) -> None:
        for answer in self._own_requests.values():
            if not answer.done():
                answer.set_result(None)
        for call in [*self.calls.values(), *(each for each in self._listens.values() if not each.is_acknowledged)]:
            call.reply.end(FaultError(Fault.DIED, f"The server ended before it answered. {how}"))
        for table in (self.calls, self._listens, self._by_token, self._own_requests):
            table.clear()

    def _route(self, message: Message) -> bool:
        if not message.method and message.id and (message.result or message.error):
            return self._on_answer(message)
        # A line of a JSON log may have a "method" too.
        if not (message.method and message.jsonrpc):
            return False
        if message.method == PROGRESS and not message.is_request:
            self._on_progress(message)
        elif self.audience.kind is Kind.MODERN and not message.is_request:
            self._on_modern_notification(message)
        else:
            self.unasked.pass_on(message, self.audience, self._newest_reply())
        return True

    def _on_answer(self, message: Message) -> bool:
        sent_id = bytes(message.id)
        if (call := self._take(sent_id)) is None:
            if (answer := self._own_requests.pop(sent_id, None)) and not answer.done():
                answer.set_result(message)
            # An error with no id is about a line that the server could not read, which its maintainers should see.
            return sent_id != b"null"
        if message.is_error:
            if self.audience.kind is Kind.MODERN and isinstance(code := message.error_code, int):
                call.reply.status = _MODERN_STATUSES.get(code, 200)
        elif call.on_success:
            call.on_success()
        elif call.message.method == LISTEN:
            message.result = replaced(message.result, call.message.id, *_SUBSCRIPTION_ID)
        call.reply.add_answer(messages.answer(call.message.id, message))
        return True

    def _on_progress(self, message: Message) -> None:
        call = self._by_token.get(messages.canonical(raw_at(message.params, "progressToken")))
        if call and call.reply.takes_events:
            call.reply.add_event(messages.request(b"", PROGRESS, replaced(message.params, call.token, "progressToken")))
        elif self.audience.kind is Kind.SESSION and self.audience.streams:
            self.audience.streams[-1].add_event(messages.request(b"", PROGRESS, message.params))

    def _on_modern_notification(self, message: Message) -> None:
        if message.method == CANCELLED:
            if (sent_id := raw_at(message.params, "requestId")) in self._listens and (ended := self._take(sent_id)):
                ended.reply.end()
        elif listen := self._listens.get(raw_at(message.params, *_SUBSCRIPTION_ID)):
            is_acknowledgement = message.method == "notifications/subscriptions/acknowledged"
            if not (is_acknowledgement and listen.is_acknowledged):
                params = replaced(message.params, listen.message.id, *_SUBSCRIPTION_ID)
                listen.reply.add_event(messages.request(b"", message.method, params))
            listen.is_acknowledged |= is_acknowledgement
        elif message.method == "notifications/message" and (reply := self._newest_reply(for_logs=True)):
            reply.add_event(messages.request(b"", message.method, message.params))

    def _newest_reply(self, *, for_logs: bool = False) -> Reply | None:
        """Stdio does not say which call a message is about. The newest is the likeliest."""
        for call in reversed(self.calls.values()):
            if call.reply.takes_events and (not for_logs or call.wants_logs):
                return call.reply
        return None

    def _withdraw(self, sent_id: bytes, cancel: bool) -> None:
        if self._take(sent_id) and cancel:
            self.process.write(messages.request(b"", CANCELLED, b'{"requestId":%b}' % sent_id))

    def _take(self, sent_id: bytes) -> Call | None:
        if call := self.calls.pop(sent_id, None):
            self.process.used_at = time.monotonic()
        elif (call := self._listens.pop(sent_id, None)) and call in self.audience.listens:
            self.audience.listens.remove(call)
        if call:
            call.withdraw = None
            if self._by_token.get(call.sent_token) is call:
                del self._by_token[call.sent_token]
        return call
