"""One JSON-RPC message from a client of the one URL, as its handler gets it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from msgspec import Raw

from gateway.cache.routes import LiveSession
from gateway.exchange import Exchange, cut_short
from gateway.held.calls import cancellation_key
from gateway.one_url.clients.client import Client
from gateway.one_url.clients.reply import ClientReply
from gateway.one_url.state import OneUrlState
from gateway.one_url.wire.errors import INVALID_PARAMS, RpcError
from gateway.one_url.wire.versions import HUB_INFO, SERVER_INFO_KEY
from gateway.process_state import ProcessState
from gateway.protocol.json_parts import Members, encode, paced_members, value_of
from gateway.protocol.messages import Id
from gateway.protocol.reply import Reply

LOG_LEVEL_NOTE = "log_level"


@dataclass(slots=True, eq=False, repr=False)
class Request:
    process: ProcessState
    state: OneUrlState
    # Authenticated and read, but never authorized: what goes to a server has an exchange of its own.
    exchange: Exchange
    session: LiveSession
    client: Client
    reply: ClientReply
    # Empty for the client's answer to a server. The HTTP method for GET and DELETE.
    method: str
    # None unless it awaits an answer.
    id: Raw | None = None
    message: Members = field(default_factory=dict)
    params: Members = field(default_factory=dict)
    meta: Members = field(default_factory=dict)

    is_answered: bool = False
    is_cancelled: bool = False
    # Set once a server's record stands for this request.
    is_forwarded: bool = False
    # For a legacy client, leaving is not cancelling. But a modern server would take a closed connection for that.
    outlives_client: bool = False
    has_client_left: bool = False
    # Where its answer will come from.
    servers_reply: Reply | None = None

    @property
    def audience(self) -> str:
        """Whom a note about this client's stream is for. Clients with no id are known only by their Session."""
        return self.client.id or self.session.id.hex

    @property
    def log_level(self) -> str | None:
        """The least severe level that the client wants. A legacy one gets all until it says, and a modern one none."""
        if self.client.is_modern:
            return self.client.log_level
        return self.state.notes.lasting(self.client.id, LOG_LEVEL_NOTE) or "debug"

    def text(self, name: str) -> str | None:
        given = self.params.get(name)
        if type(value := value_of(given)) is not str and given is not None and bytes(given) != b"null":
            raise RpcError(INVALID_PARAMS, f"params.{name} must be a string of at most 64 KiB.")
        text: str | None = value
        return text

    def members(self, text: bytes | Raw | None) -> Awaitable[Members]:
        return paced_members(text, self.exchange.allowance.pacer)

    def result(
        self, members: dict[str, object], *, meta: dict[str, object] | None = None, is_cacheable: bool = False
    ) -> bytes:
        """A result of the Hub's own, with what the client's era requires of one."""
        if self.client.is_modern:
            members = {"resultType": "complete", "_meta": {SERVER_INFO_KEY: HUB_INFO} | (meta or {})} | members
            if is_cacheable:
                members = {"ttlMs": 0} | members | {"cacheScope": "private"}
        elif meta:
            members = members | {"_meta": meta}
        return encode(members)

    def cancellation_key(self, request_id: Id | None) -> str:
        """Names one of this client's requests, in case a node holds it for a person's yes."""
        return cancellation_key(self.session.id, self.client.id, request_id)

    def cancel(self) -> None:
        self.is_cancelled = True
        self.exchange.interrupt(cut_short("The caller cancelled the request"))

    def answer(self, message: bytes, status: int = 200) -> Awaitable[None]:
        self.is_answered = True
        return self.reply.answer(message, status)


# Returns the JSON of the result, or None if it has answered, or if no answer is due.
Handler = Callable[[Request], Awaitable[bytes | None]]
