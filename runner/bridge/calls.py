"""A client's request on its way to a server, and the clients that one process serves."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from runner.bridge.messages import META_PREFIX, Message, raw_at
from runner.bridge.replies import Reply, Unread


class Kind(Enum):
    # One legacy client, with an Mcp-Session-Id.
    SESSION = auto()
    # Legacy requests with no MCP session, as scripts send them. The runner makes the handshake.
    PLAIN = auto()
    # Modern requests. They can't share the plain ones' process, because a server keeps to the era that it met first.
    MODERN = auto()


@dataclass(slots=True, eq=False)
class Call:
    # With the client's own id.
    message: Message
    reply: Reply
    # The id that the server was sent. Clients that share a process may use the same ids, so each is replaced.
    sent_id: bytes = b""
    # The client's progress token, and the one that the server was sent.
    token: bytes = b""
    sent_token: bytes = b""
    # For subscriptions/listen, which each new process acknowledges again.
    is_acknowledged: bool = False
    on_success: Callable[[], None] | None = None
    # Set while a process owes the answer. It stops the wait, and if given True tells the server to stop too.
    withdraw: Callable[[bool], None] | None = None

    @property
    def wants_logs(self) -> bool:
        """A modern request asks for log messages by naming a level."""
        return bool(raw_at(self.message.params, "_meta", f"{META_PREFIX}logLevel"))


@dataclass(eq=False)
class Audience:
    """What stays open while processes come and go."""

    kind: Kind
    unread: Unread = field(default_factory=Unread)
    # Calls that wait for a process.
    waiting: list[Call] = field(default_factory=list)
    # Legacy GET streams, oldest first, and modern subscriptions/listen requests. Neither keeps a process running.
    streams: list[Reply] = field(default_factory=list)
    listens: list[Call] = field(default_factory=list)
