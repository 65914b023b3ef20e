"""Which server of a plugin's new version carries on which server of the old one. Pure."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping

from formats.plugins.contents import Contents, LocalServer, RemoteServer
from formats.urls.origins import origin_of, parse_url
from installations.install import default_qualifier

Declared = RemoteServer | LocalServer


def qualifier_of(plugin: str, server: str) -> str:
    return default_qualifier(plugin if default_qualifier(plugin) == default_qualifier(server) else f"{plugin}-{server}")


def address_of(server: Declared) -> Hashable:
    """A remote server's URL, in one spelling, or a local server's command line."""
    return (server.command, *server.args) if isinstance(server, LocalServer) else address_of_url(server.url)


def address_of_url(text: str, *, with_query: bool = True) -> str:
    url = parse_url(text)
    return origin_of(text) + url.path.rstrip("/") + (f"?{url.query_string}" if with_query and url.query_string else "")


def declared_in(contents: Contents) -> dict[str, Declared]:
    servers: list[Declared] = [*contents.remote_servers, *contents.local_servers]
    return {server.name: server for server in servers}


def successors(plugin: str, old: Contents, new: Contents, qualifiers: Mapping[str, str]) -> dict[str, str]:
    """By old name, the new name of each server that keeps its name, its qualifier or its address.

    `qualifiers` are those that the old servers' Installations have now, by the servers' names.
    """

    def default(server: Declared) -> str:
        return qualifier_of(plugin, server.name)

    def keeps_qualifier(before: Declared, after: Declared) -> bool:
        return default(after) in (default(before), qualifiers.get(before.name))

    def keeps_address(before: Declared, after: Declared) -> bool:
        return address_of(before) == address_of(after)

    def only_renamed(before: Declared, after: Declared) -> bool:
        return before.model_copy(update={"name": after.name}) == after

    strongest_first: list[Callable[[Declared, Declared], bool]] = [
        lambda before, after: before.name == after.name,
        lambda before, after: keeps_qualifier(before, after) and keeps_address(before, after),
        keeps_qualifier,
        only_renamed,
        keeps_address,
    ]
    found: dict[str, str] = {}
    unclaimed = declared_in(new)
    for carries_on in strongest_first:
        for before in (each for each in declared_in(old).values() if each.name not in found):
            if after := next((each for each in unclaimed.values() if carries_on(before, each)), None):
                found[before.name] = unclaimed.pop(after.name).name
    return found
