"""A legacy server's requests to a client, such as for sampling, and the way back for their answers.

The id that the client gets is signed and says where the answer goes, so any process can take it with nothing stored.
"""

from __future__ import annotations

from typing import NamedTuple
from uuid import UUID

from msgspec import Raw

from formats.text import quoted_line
from gateway.exchange import Exchange
from gateway.one_url.clients.client import Client, signed, verified
from gateway.one_url.servers.links.link import Address, Link
from gateway.one_url.servers.messages import ServerMessage
from gateway.one_url.servers.transport import tell
from gateway.one_url.wire.errors import METHOD_NOT_FOUND
from gateway.process_state import ProcessState
from gateway.protocol.headers import SessionIds
from gateway.protocol.json_parts import value_of
from gateway.protocol.messages import BadRequest, Id

MAX_ID_BYTES = 256
_CAPABILITY_FOR = {"sampling/createMessage": "sampling", "elicitation/create": "elicitation", "roots/list": "roots"}


class WayBack(NamedTuple):
    qualifier: str
    address: Address
    # The server's own id, or progress token.
    id: Raw


def can_take(client: Client, link: Link, method: str) -> bool:
    return bool(client.id) and not link.is_modern and _CAPABILITY_FOR.get(method) in client.capabilities


def id_for_client(session: UUID, client: Client, link: Link, servers_id: Raw | None) -> str | None:
    """Always the same for the same request, so that the server can cancel it. None for an id that is unfit."""
    if servers_id is None or len(servers_id) > MAX_ID_BYTES or not isinstance(value_of(servers_id), Id):
        return None
    return signed(_ids(session, client), [link.qualifier, link.address, str(servers_id, "utf-8", "replace")])


def way_back(session: UUID, client: Client, given: Raw | None) -> WayBack | None:
    """None unless the Hub gave this client the id."""
    if type(text := value_of(given)) is not str or not text.isascii():
        return None
    try:
        qualifier, address, servers_id = verified(_ids(session, client), text)
    except BadRequest:
        return None
    return WayBack(qualifier, Address(*address), Raw(servers_id))


async def answer_for_client(
    process: ProcessState, outer: Exchange, qualifier: str, address: Address, request: ServerMessage
) -> None:
    """For a ping, and for a request that no client can take, so that the server does not wait for ever."""
    words = f"The client can't take {quoted_line(request.method, 80)} through the Hub's one URL."
    answer = {"result": {}} if request.method == "ping" else {"error": {"code": METHOD_NOT_FOUND, "message": words}}
    await tell(process, outer, qualifier, address, {"id": request.raw_id, **answer})


def _ids(session: UUID, client: Client) -> SessionIds:
    return SessionIds(session, "requests to", client.id)
