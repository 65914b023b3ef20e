"""Finds the servers in each form of snippet, and says what it found in one shape."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_SERVER_FIELDS = ("url", "serverUrl", "httpUrl", "command")


@dataclass(frozen=True)
class Pasted:
    """One server as it was pasted. Its URL and headers may hold keys."""

    name: str
    transport: str = ""
    url: str = field(default="", repr=False)
    headers: list[tuple[str, str]] = field(default_factory=list, repr=False)
    optional_headers: list[str] = field(default_factory=list)
    description: str = ""
    icon: str = ""
    # None where the snippet says nothing of OAuth.
    scopes: list[str] | None = None


def servers_in(data: object) -> Iterator[Pasted]:
    match data:
        case dict({"name": str(), "remotes": list()} | {"name": str(), "packages": list()}):
            yield from _from_registry(data)
        # The Registry's API wraps one server.json, or a list of them.
        case {"server": {"name": str(), "version": str()} as server}:
            yield from _from_registry(server)
        case {"servers": list(entries)} | list(entries):
            for entry in _objects(entries):
                yield from servers_in(entry)
        case (
            {"mcpServers": dict(named)}
            | {"servers": dict(named)}
            | {"mcp": {"servers": dict(named)}}
            | {"mcp.servers": dict(named)}
        ) if not _is_server(named):
            yield from (_from_client(name, entry) for name, entry in named.items() if isinstance(entry, dict))
        case {"mcp": dict(named)} if not _is_server(named):
            yield from servers_in(named)
        case dict() if _is_server(data):
            yield _from_client(_text(data.get("name")), data)
        case dict():
            yield from (_from_client(name, entry) for name, entry in data.items() if _is_server(entry))


def _is_server(entry: object) -> bool:
    return isinstance(entry, dict) and any(isinstance(entry.get(name), str | list) for name in _SERVER_FIELDS)


def _from_client(name: str, entry: dict[str, Any]) -> Pasted:
    url = _text(entry.get("url") or entry.get("serverUrl") or entry.get("httpUrl"))
    headers = entry.get("headers")
    return Pasted(
        name=name,
        transport="stdio" if "command" in entry and not url else _text(entry.get("type") or entry.get("transport")),
        url=url,
        headers=[(header, _text(value)) for header, value in headers.items()] if isinstance(headers, dict) else [],
        description=_text(entry.get("description")),
        scopes=_oauth_scopes(entry),
    )


def _oauth_scopes(entry: dict[str, Any]) -> list[str] | None:
    match entry:
        case {"oauth": dict(settings)} | {"auth": {"CLIENT_ID": _} as settings}:
            scopes = settings.get("scopes") or settings.get("scope")
            return [_text(scope) for scope in scopes] if isinstance(scopes, list) else _text(scopes).split()
        case {"oauth": True} | {"auth": "oauth"}:
            return []
    return None


def _from_registry(server: dict[str, Any]) -> Iterator[Pasted]:
    name = _text(server.get("title")) or _registry_name(server["name"])
    remotes = _objects(server.get("remotes"))
    if not remotes:
        yield Pasted(name, transport="stdio")
    for remote in remotes:
        headers = _objects(remote.get("headers"))
        yield Pasted(
            name=name,
            # Early server.json files call it transport_type.
            transport=_text(remote.get("type") or remote.get("transport_type")),
            url=_text(remote.get("url")),
            headers=[
                (_text(header.get("name")), _text(header.get("value") or header.get("placeholder")))
                for header in headers
                if not _is_optional(header)
            ],
            optional_headers=[_text(header.get("name")) for header in headers if _is_optional(header)],
            description=_text(server.get("description")),
            icon=next((_text(icon.get("src")) for icon in _objects(server.get("icons"))), ""),
        )


def _registry_name(name: str) -> str:
    """`io.github.acme/weather` is weather, but `app.linear/mcp` is linear."""
    namespace, _, last = name.rpartition("/")
    return namespace.rpartition(".")[2] if namespace and last in ("mcp", "server", "mcp-server") else last


def _is_optional(header: dict[str, Any]) -> bool:
    """The schema's default is optional, but a secret or a set value without the flag is meant to be sent."""
    required = header.get("isRequired", header.get("is_required"))
    if required is None:
        return not (header.get("isSecret") or header.get("is_secret") or header.get("value"))
    return not required


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(value: object) -> str:
    return " ".join(value.split()) if isinstance(value, str) else ""
