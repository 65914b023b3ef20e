"""A server's JSON-RPC messages, taken apart no further than their envelope."""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from typing import Any

from msgspec import Raw

from gateway.limits.pacing import Pacer
from gateway.protocol.json_parts import Members, paced_members, sliced_items, value_of

_NULL = Raw(b"null")


@dataclass(slots=True, repr=False)
class ServerMessage:
    """No envelope is passed on as it came, so a client can't read one otherwise than the Hub did."""

    # Empty for an answer.
    method: str
    # None for a notification, and for an error that answers no request in particular.
    id: Any
    raw_id: Raw | None
    params: Raw | None
    result: Raw | None
    error: Raw | None
    size: int

    def answers(self, request_id: str) -> bool:
        return not self.method and (self.id == request_id or (self.id is None and self.error is not None))


async def messages_in(data: bytes, pacer: Pacer) -> list[ServerMessage]:
    data = data.removeprefix(codecs.BOM_UTF8)
    if found := await paced_members(data, pacer):
        return _message(found, len(data))
    batch = await pacer.run(sliced_items(data))
    return [message for item in batch for message in _message(await paced_members(item, pacer), len(item))]


def _message(parts: Members, size: int) -> list[ServerMessage]:
    method, result, error = value_of(parts.get("method")), parts.get("result"), parts.get("error")
    # Some servers send both members, with null for the one that they don't mean.
    error = None if error == _NULL else error
    if result is not None or error is not None:
        method = ""
    elif not (method and type(method) is str):
        return []
    raw_id = parts.get("id")
    return [ServerMessage(method, value_of(raw_id), raw_id, parts.get("params"), result, error, size)]
