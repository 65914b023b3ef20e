"""What a listening client can be told. Each event only says that something has changed, so repeats can be merged."""

from __future__ import annotations

from typing import NamedTuple

from gateway.limits.pacing import Pacer
from gateway.one_url.servers.messages import ServerMessage
from gateway.one_url.uris import MAX_URI_LENGTH
from gateway.protocol.json_parts import paced_members, value_of

TOOLS, PROMPTS, RESOURCES = LISTS = ("tools", "prompts", "resources")
UPDATED, ACKNOWLEDGED = "notifications/resources/updated", "notifications/subscriptions/acknowledged"


class Event(NamedTuple):
    method: str
    # For an update: whose resource, and by the server's own URI.
    qualifier: str = ""
    uri: str = ""


def list_changed(name: str) -> Event:
    return Event(f"notifications/{name}/list_changed")


async def event_in(message: ServerMessage, qualifier: str, pacer: Pacer) -> Event | None:
    """A server's word that its tools have changed is none: the Hub checks them, and tells of what it approves."""
    if Event(message.method) in (list_changed(PROMPTS), list_changed(RESOURCES)):
        return Event(message.method)
    if message.method == UPDATED:
        uri = value_of((await paced_members(message.params, pacer)).get("uri"))
        if isinstance(uri, str) and len(uri) <= MAX_URI_LENGTH:
            return Event(UPDATED, qualifier, uri)
    return None
