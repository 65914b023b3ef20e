"""What the sending step needs of each kind of server."""

from __future__ import annotations

from typing import Protocol

from gateway.exchange import Authorized, Exchange
from policy.failures.denial import Denial


class Sender(Protocol):
    async def send(self, exchange: Exchange, authorized: Authorized) -> None:
        """Sends the request, and writes the server's reply to `exchange.reply`, or raises a Denial.

        Sets `exchange.was_sent` as soon as the request may have run, after which it must never be sent again.
        """

    async def answer_instead(self, exchange: Exchange, denial: Denial | None) -> None:
        """Ends the reply with the denial, in the form that this kind's clients read. None closes a stream."""
