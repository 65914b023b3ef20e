"""One request to the Gateway, and what each step has found out about it."""

from __future__ import annotations

import asyncio
import time
from math import inf
from typing import NamedTuple

from gateway.cache.routes import LiveSession, Route
from gateway.legacy_sse.streams import Stream
from gateway.limits.allowances import Allowance
from gateway.limits.memory import Reservation
from gateway.protocol.messages import Message
from gateway.protocol.reply import Reply
from gateway.proxy.screening import Screen
from gateway.records.outcomes import Observed
from installations.credentials.headers import Credentials
from installations.permits import Permit
from policy.failures.denial import Code, Denial


class Authorized(NamedTuple):
    """What the authorizing step grants, without which nothing can be sent."""

    route: Route
    permit: Permit
    credentials: Credentials


class Exchange:
    # Set by authenticating.
    token_digest = ""
    token_expires_at = inf
    session: LiveSession | None = None
    allowance: Allowance

    # Set by reading.
    headers: dict[str, str]
    body = b""
    body_memory: Reservation | None = None
    is_batch = False
    # Whether every answer will be content, such as a tool's result, which is not screened.
    is_content = False

    # Set by authorizing.
    route: Route | None = None
    permit: Permit | None = None
    # The server's own id, if the request is part of an MCP session.
    mcp_session = ""

    # Set by sending.
    was_sent = False
    screen: Screen | None = None
    # On the HTTP+SSE transport: the stream that this GET opened, or on which this POST's answers will come.
    stream: Stream | None = None

    # Once set, nothing interrupts the exchange again.
    is_ending = False
    interruption: Denial | None = None

    def __init__(self, http_method: str, qualifier: str, query: bytes, reply: Reply) -> None:
        self.http_method, self.qualifier, self.query, self.reply = http_method, qualifier, query, reply
        self.began_at, self.began_by_clock = time.time(), time.perf_counter()
        self.is_listening = http_method == "GET"
        self.messages: list[Message] = []
        self.observed = Observed(http_method)
        self.task = asyncio.current_task()

    def interrupt(self, denial: Denial | None) -> None:
        """Ends the exchange now. None closes a listening stream with no error, so that its client opens another."""
        if self.task and not self.is_ending:
            self.is_ending, self.interruption = True, denial
            self.task.cancel()


def cut_short(why: str) -> Denial:
    return Denial(Code.UNREACHABLE, f"{why} before the answer came.")
