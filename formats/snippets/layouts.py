"""Finds the servers in a pasted document, wherever its client or the MCP Registry puts them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from formats.json_values import objects_in, text_of
from formats.server_entries import is_server_entry


@dataclass(frozen=True)
class PastedServer:
    name: str
    # In the form of an mcp.json entry. It may hold keys.
    entry: dict[str, Any] = field(repr=False)
    description: str = ""
    # Only the Registry's server.json has these two.
    icon: str = ""
    optional_headers: list[str] = field(default_factory=list)


def servers_in(data: object) -> Iterator[PastedServer]:
    match data:
        case dict({"name": str(), "remotes": list()} | {"name": str(), "packages": list()}):
            yield from _from_registry(data)
        # The Registry's API wraps one server.json, or a list of them.
        case {"server": {"name": str(), "version": str()} as server}:
            yield from _from_registry(server)
        case {"servers": list(entries)} | list(entries):
            for entry in objects_in(entries):
                yield from servers_in(entry)
        case (
            {"mcpServers": dict(named)}
            | {"mcp_servers": dict(named)}
            | {"servers": dict(named)}
            | {"mcp": {"servers": dict(named)}}
            | {"mcp.servers": dict(named)}
        ) if not is_server_entry(named):
            yield from (_from_client(name, entry) for name, entry in named.items() if isinstance(entry, dict))
        case {"mcp": dict(named)} if not is_server_entry(named):
            yield from servers_in(named)
        case dict() if is_server_entry(data):
            yield _from_client(text_of(data.get("name")), data)
        case dict():
            yield from (_from_client(name, entry) for name, entry in data.items() if is_server_entry(entry))


def _from_client(name: str, entry: dict[str, Any]) -> PastedServer:
    return PastedServer(name, entry, text_of(entry.get("description")))


def _from_registry(server: dict[str, Any]) -> Iterator[PastedServer]:
    name = text_of(server.get("title")) or _short_name(server["name"])
    icon = next((text_of(icon.get("src")) for icon in objects_in(server.get("icons"))), "")
    remotes = objects_in(server.get("remotes"))
    if not remotes:
        yield PastedServer(name, {"type": "stdio"})
    for remote in remotes:
        headers = objects_in(remote.get("headers"))
        entry = {
            # Early server.json files call it transport_type.
            "type": remote.get("type") or remote.get("transport_type"),
            "url": remote.get("url"),
            "headers": {
                text_of(header.get("name")): header.get("value") or header.get("placeholder")
                for header in headers
                if not _is_optional(header)
            },
        }
        optional_headers = [text_of(header.get("name")) for header in headers if _is_optional(header)]
        yield PastedServer(name, entry, text_of(server.get("description")), icon, optional_headers)


def _short_name(registry_name: str) -> str:
    """`io.github.acme/weather` is weather, but `app.linear/mcp` is linear."""
    namespace, _, last = registry_name.rpartition("/")
    return namespace.rpartition(".")[2] if namespace and last in ("mcp", "server", "mcp-server") else last


def _is_optional(header: dict[str, Any]) -> bool:
    """The schema's default is optional, but a secret or a set value without the flag is meant to be sent."""
    required = header.get("isRequired", header.get("is_required"))
    if required is None:
        return not (header.get("isSecret") or header.get("is_secret") or header.get("value"))
    return not required
