"""The yes on which a call runs."""

from __future__ import annotations

import asyncio
import json
from dataclasses import dataclass
from typing import Any

from msgspec import Raw

from sessions.approvals.asking import Progress, keyed_digest


@dataclass(slots=True, eq=False)
class Yes:
    # With the Approval's id, and who decided.
    approval: Progress
    # The digest of the call, and the one that this request spent, which differs in a later round.
    # Both are empty for a yes that stands for the Session.
    call_digest: str = ""
    spent_digest: str = ""
    # The digest of the request that the server has asked for, until that is stored.
    next_round: str = ""
    giving_back: asyncio.Task[None] | None = None

    async def until_given_back(self) -> None:
        """Call this before telling the caller of a failure, so that its next try finds the yes."""
        if self.giving_back:
            await asyncio.wait([self.giving_back])

    def note_answer(self, message: dict[str, Any]) -> None:
        result = message.get("result")
        if self.call_digest and type(result) is dict and result.get("resultType") == "input_required":
            self.next_round = round_digest(self.call_digest, result.get("requestState"))


def round_digest(call_digest: str, request_state: object) -> str:
    """For the request that carries on a call with the state that its server handed out."""
    return keyed_digest(call_digest, _decoded(request_state) if isinstance(request_state, Raw) else request_state)


def _decoded(text: Raw) -> object:
    """A string, so that its escapes don't matter. The protocol allows nothing else here."""
    written = str(text, "utf-8", "replace")
    return json.loads(written) if written.startswith('"') or written == "null" else [written]
