"""Reads the remote servers of an MCP Registry server.json, or its package if none of those can be added."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from formats.json_values import line_of, list_of, object_of, objects_in, text_of
from formats.refusal import Refusal
from formats.registry.package_inputs import member
from formats.registry.packages import ListedPackage, packages_of
from formats.server_entries import transport_of
from formats.snippets.clients.pasted_server import PastedHeader, PastedServer
from formats.text import quoted_line
from formats.urls.embedded_keys import key_in_url
from formats.urls.origins import MAX_URL_LENGTH

_VARIABLE = re.compile(r"\{([^{}]{1,80})\}")
_MAX_VARIABLES = 20


def servers_of_server_json(document: dict[str, Any]) -> Iterator[PastedServer]:
    name = _name_of(document)
    icons = sorted(objects_in(document.get("icons")), key=lambda icon: icon.get("theme") == "dark")
    icon, description = text_of(icons[0].get("src")) if icons else "", text_of(document.get("description"))
    servers = []
    for remote in objects_in(document.get("remotes")):
        # Early server.json files call it transport_type.
        transport = transport_of({"type": remote.get("type") or remote.get("transport_type")})
        servers.append(server := PastedServer(name, transport=transport, description=description, icon=icon))
        _read_url(server, remote)
        for header in objects_in(remote.get("headers")):
            _read_header(server, header)
    if any(each.transport == "http" and not each.problem for each in servers):
        for each in servers:
            if each.transport == "sse":
                each.problem = "this is its older SSE address, and it has one for Streamable HTTP."
    package = next(iter(packages_of(document)), None)
    if usable := [each for each in servers if not each.problem]:
        if package and not package.problem:
            usable[0].notes.append(
                f"It also lists {package.label}. To host that instead, paste it without its remotes."
            )
    elif package:
        servers.append(server_of_package(document, package, {}))
    yield from servers or [PastedServer(name, problem="it lists neither a URL nor a package.")]


def server_of_package(
    document: dict[str, Any], package: ListedPackage, given: Mapping[str, str], wanted: Collection[str] = ()
) -> PastedServer:
    server = PastedServer(_name_of(document), transport="stdio", description=text_of(document.get("description")))
    try:
        server.hosted = package.hosted(given, wanted)
    except Refusal as refusal:
        server.problem = str(refusal)
    return server


def _name_of(document: dict[str, Any]) -> str:
    return text_of(document.get("title")) or _short_name(document["name"])


def _short_name(registry_name: str) -> str:
    """`io.github.acme/weather` is weather, but `app.linear/mcp` is linear."""
    namespace, _, last = registry_name.rpartition("/")
    if last not in ("mcp", "server", "mcp-server"):
        return last
    return next((label for label in reversed(namespace.split(".")) if label not in ("mcp", "api", "www", "")), last)


def _read_url(server: PastedServer, remote: dict[str, Any]) -> None:
    template, variables = text_of(remote.get("url")), object_of(remote.get("variables"))
    server.url = _filled(template, variables)
    if open_names := _VARIABLE.findall(server.url):
        variable, name = object_of(variables.get(open_names[0])), quoted_line(open_names[0], 40)
        if _flag(variable, "Secret") or key_in_url(server.url[:MAX_URL_LENGTH]):
            server.problem = "its URL takes a key, and everyone on the Hub can see a URL."
        else:
            choices = ", ".join(map(text_of, list_of(variable.get("choices"))[:10]))
            value = f"one of {quoted_line(choices, 100)}" if choices else "your own value"
            server.problem = f"its URL has a variable. Paste {line_of(template, 200)} with {value} for {{{name}}}."
    elif server.url != template:
        names = ", ".join(f"{{{name}}}" for name in dict.fromkeys(_VARIABLE.findall(template)))
        server.notes.append(f"Its URL has the publisher's default for {quoted_line(names)}: check that it is yours.")


def _read_header(server: PastedServer, header: dict[str, Any]) -> None:
    name, variables = text_of(header.get("name")), object_of(header.get("variables"))
    is_secret = _flag(header, "Secret") or any(_flag(object_of(each), "Secret") for each in variables.values())
    value = _filled(_given_value(header), variables)
    is_complete = value and not is_secret and not _VARIABLE.search(value)
    if not is_complete and _is_optional(header, is_secret):
        server.notes.append(f"Left out {quoted_line(name, 80)}, which the server calls optional.")
        return
    example = text_of(header.get("placeholder"))
    if name.lower() == "authorization" and not (value or example):
        example = "Basic" if re.search(r"\bBasic\b", text_of(header.get("description"))) else "Bearer"
    server.headers.append(PastedHeader(name, value or example, is_secret=not is_complete))


def _is_optional(header: dict[str, Any], is_secret: bool) -> bool:
    """The schema's default is optional, but a secret or a set value without the flag is mostly meant to be sent."""
    required = member(header, "isRequired")
    if required is not None:
        return not required
    says_so = re.match(r"\W*optional\b", text_of(header.get("description")), re.IGNORECASE)
    return bool(says_so) or not (is_secret or header.get("value"))


def _filled(template: str, variables: dict[str, Any]) -> str:
    """Fills in each variable that has a value and is no secret."""

    def value_of(found: re.Match[str]) -> str:
        variable = object_of(variables.get(found[1]))
        return found[0] if _flag(variable, "Secret") else _given_value(variable) or found[0]

    return _VARIABLE.sub(value_of, template, count=_MAX_VARIABLES)


def _given_value(described: dict[str, Any]) -> str:
    choices = list_of(described.get("choices"))
    value = described.get("value") or described.get("default") or (choices[0] if len(choices) == 1 else "")
    # Anything longer is refused, as a URL and as a header.
    return text_of(value[: 2 * MAX_URL_LENGTH]) if isinstance(value, str) else ""


def _flag(described: dict[str, Any], name: str) -> bool:
    return bool(member(described, f"is{name}"))
