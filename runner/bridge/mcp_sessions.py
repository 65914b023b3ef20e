"""What it takes to bring an MCP session back in a new process.

Its id holds the parameters of its `initialize`, so any runner can take it up under any key. The id needs no signature:
the Hub signs it for one Session, and it says nothing that the client could not say again.
"""

from __future__ import annotations

import base64
import secrets
from collections import OrderedDict

from msgspec import Raw

from runner.bridge.messages import BadMessage, Message, encode, members, one_line, raw_at

# In Base64 this is 2 KiB, half of what nginx allows for all the headers of a reply.
MAX_HANDSHAKE_BYTES = 1536
MAX_REPLAYED_BYTES = 256 * 1024
MAX_REMEMBERED_BYTES = 32 * 1024 * 1024
_BYTES_FOR_AN_ENTRY = 256

SET_LEVEL, SUBSCRIBE, UNSUBSCRIBE = "logging/setLevel", "resources/subscribe", "resources/unsubscribe"
REMEMBERED_METHODS = frozenset([SET_LEVEL, SUBSCRIBE, UNSUBSCRIBE])
_STANDARD_CAPABILITIES = ("sampling", "elicitation", "roots", "tasks")


def new_session_id(initialize: Message) -> str:
    """Where the parameters are too long, as with a client's icons, the id keeps those that a server acts on."""
    params = members(initialize.params)
    if not params:
        raise BadMessage("initialize needs its params.", initialize.id)
    client, capabilities = members(params.get("clientInfo", b"")), members(params.get("capabilities", b""))
    shorter = {"protocolVersion": params.get("protocolVersion"), "clientInfo": _only(client, "name", "version")}
    for kept in (
        params,
        shorter | {"capabilities": capabilities},
        shorter | {"capabilities": _only(capabilities, *_STANDARD_CAPABILITIES)},
    ):
        if len(text := one_line(encode(kept))) <= MAX_HANDSHAKE_BYTES:
            return f"{secrets.token_hex(8)}~{base64.urlsafe_b64encode(text).decode().rstrip('=')}"
    raise BadMessage(f"A client's name and capabilities may take {MAX_HANDSHAKE_BYTES:,} bytes.", initialize.id)


def handshake_in(session_id: str) -> bytes:
    try:
        params = base64.urlsafe_b64decode(session_id.partition("~")[2] + "==")
    except ValueError:
        params = b""
    if len(params) > MAX_HANDSHAKE_BYTES or not members(params):
        raise unknown_session()
    return params


def unknown_session() -> BadMessage:
    return BadMessage("This MCP session has ended, or never began: initialize again.", status=404)


def _only(found: dict[str, Raw], *names: str) -> dict[str, Raw]:
    return {name: found[name] for name in names if name in found}


class Remembered:
    """One MCP session's log level and subscriptions, and whether it has been deleted."""

    def __init__(self, session_id: str) -> None:
        # Each request's parameters, by its method and URI.
        self.requests: dict[tuple[str, bytes], bytes] = {}
        self.size = len(session_id) + _BYTES_FOR_AN_ENTRY
        self.has_ended = False


class SessionMemory:
    """It outlasts processes and leases. When it is full, the MCP session that changed longest ago is forgotten."""

    def __init__(self) -> None:
        self._sessions: OrderedDict[str, Remembered] = OrderedDict()
        self._size = 0

    def has_ended(self, session_id: str) -> bool:
        return session_id in self._sessions and self._sessions[session_id].has_ended

    def to_replay(self, session_id: str) -> list[tuple[str, bytes]]:
        requests = self._sessions[session_id].requests if session_id in self._sessions else {}
        return [(method, params) for (method, _), params in requests.items()]

    def check_room(self, session_id: str, request: Message) -> None:
        """Refuses what could not be replayed, because the client would not notice its loss."""
        size = self._sessions[session_id].size if session_id in self._sessions else 0
        if request.method == SUBSCRIBE and size + len(request.params) > MAX_REPLAYED_BYTES:
            limit = f"An MCP session's subscriptions may take {MAX_REPLAYED_BYTES // 1024} KiB: end some first."
            raise BadMessage(limit, request.id, status=200)

    def note(self, session_id: str, request: Message) -> None:
        """For a request that the server has accepted."""
        remembered = self._take(session_id)
        method, name = (SET_LEVEL, "level") if request.method == SET_LEVEL else (SUBSCRIBE, "uri")
        value = raw_at(request.params, name)
        key = (method, value if method == SUBSCRIBE else b"")
        if (old := remembered.requests.pop(key, None)) is not None:
            remembered.size -= len(old)
        if request.method != UNSUBSCRIBE and 0 < len(value) <= MAX_REPLAYED_BYTES:
            remembered.requests[key] = b'{"%b":%b}' % (name.encode(), value)
            remembered.size += len(remembered.requests[key])
        self._put(session_id, remembered)

    def end(self, session_id: str) -> None:
        self._take(session_id)
        ended = Remembered(session_id)
        ended.has_ended = True
        self._put(session_id, ended)

    def _take(self, session_id: str) -> Remembered:
        if (remembered := self._sessions.pop(session_id, None)) is None:
            return Remembered(session_id)
        self._size -= remembered.size
        return remembered

    def _put(self, session_id: str, remembered: Remembered) -> None:
        self._sessions[session_id] = remembered
        self._size += remembered.size
        while self._size > MAX_REMEMBERED_BYTES:
            self._size -= self._sessions.popitem(last=False)[1].size
