"""What a failing HTTP status from a server means for a request, and for the link that it went over."""

from __future__ import annotations

import re
from dataclasses import dataclass

from gateway.exchange import Exchange
from gateway.limits.pacing import Pacer
from gateway.one_url.servers.links.link import Link
from gateway.one_url.servers.messages import ServerMessage, messages_in
from gateway.one_url.servers.replies import ServerReply
from gateway.one_url.wire.errors import INVALID_PARAMS, UNSUPPORTED_VERSION
from gateway.one_url.wire.versions import RESERVED_PREFIX
from gateway.protocol.json_parts import is_object, paced_members, value_of
from gateway.protocol.messages import HEADER_MISMATCH
from gateway.proxy.relay import explanation_in
from policy.failures.denial import Code, Denial
from policy.failures.error_bodies import saying
from policy.masking import Mask

# How the SDKs, and the examples that servers are copied from, turn a request away before they read it.
_TURNED_AWAY = re.compile(
    r"(?:bad request|not found|error)?[: ]*"
    r"(?:(?:no valid|invalid|unknown|missing|expired)(?: or (?:missing|expired|invalid))? (?:mcp[- ])?session"
    r"|(?:mcp[- ])?session(?:[- ]?id)?(?: header)? (?:not found|(?:has )?expired|has been terminated|is required)"
    r"|no transport found for session|server not initialized|unsupported protocol version)",
    re.IGNORECASE,
)
# The TypeScript SDK's examples put the request's id on this one.
_TURNED_AWAY_WITH_ID = "Bad Request: No valid session ID provided"


@dataclass(frozen=True, slots=True)
class Refusal:
    status: int
    # Set if the body is a JSON-RPC answer. Unless `is_ours`, it is an error that names no request, or another.
    message: ServerMessage | None
    is_ours: bool
    rpc_code: object
    words: str

    def shows_link_is_gone(self, link: Link) -> bool:
        """Whether it reads as if the request was turned away unread. An answer to its own id may be the tool's."""
        if self.status == 404 and link.address.session_id:
            return not self.is_ours or _TURNED_AWAY.match(self.words) is not None
        if self.status != 400:
            return False
        wants_modern = self.rpc_code == HEADER_MISMATCH or (
            self.rpc_code == INVALID_PARAMS and RESERVED_PREFIX in self.words
        )
        if self.rpc_code == UNSUPPORTED_VERSION or (wants_modern and not link.is_modern):
            return True
        return self.words == _TURNED_AWAY_WITH_ID or (not self.is_ours and _TURNED_AWAY.match(self.words) is not None)

    def casts_doubt_on(self, link: Link) -> bool:
        """Also true of what may be the server's own way to say so, which is too little to send a request again."""
        may_mean_link = self.status in (400, 404, 405, 410) and (not self.is_ours or "session" in self.words.lower())
        return may_mean_link or self.shows_link_is_gone(link)

    def as_denial(self, qualifier: str) -> Denial:
        return Denial(Code.SERVER_ERROR, f"{qualifier} refused the request with HTTP {self.status}{saying(self.words)}")


async def refusal_in(exchange: Exchange, mask: Mask) -> Refusal | None:
    reply, pacer = exchange.reply, exchange.allowance.pacer
    assert isinstance(reply, ServerReply)
    if reply.status < 400:
        return None
    for message in await messages_in(reply.refusal, pacer):
        is_ours = not message.method and message.id == reply.receiver.id
        if is_ours or (is_object(message.error) and b'"jsonrpc"' in reply.refusal):
            return Refusal(reply.status, message, is_ours, *await error_in(message, pacer))
    return Refusal(reply.status, None, False, None, await explanation_in(reply.refusal, mask, pacer))


async def error_in(message: ServerMessage, pacer: Pacer) -> tuple[object, str]:
    """The code and the words of an answer's error."""
    error = await paced_members(message.error, pacer)
    words = value_of(error.get("message"))
    return value_of(error.get("code")), words if type(words) is str else ""
