"""Makes a definition of a pasted server. A refusal's sentence continues "The server was left out:"."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import unquote

from formats.hosted.launching.commands import HostedCommand
from formats.hosted.reader import parse_hosted
from formats.manifests.definition import Definition
from formats.manifests.header_secrets import declared_headers
from formats.manifests.hub_only import icon_url_problem, server_url_problem
from formats.manifests.reader import parse_manifest
from formats.manifests.rules import MAX_DESCRIPTION_LENGTH, MAX_NAME_LENGTH
from formats.refusal import Refusal
from formats.snippets.clients.pasted_server import PastedServer
from formats.snippets.headers import SortedHeaders, sort_headers
from formats.snippets.names import proposed_name
from formats.text import is_one_line
from formats.urls.embedded_keys import has_a_random_key, key_in_url
from formats.urls.origins import MAX_URL_LENGTH, parse_url

_PLACEHOLDER = re.compile(
    r"[{}<>…]|\$[A-Z_]{2}|^\$|YOUR[_-]|(?<![\w-])your[_-]|%[A-Z_]{3,}%|(?<=[/.=])\[[A-Za-z][\w -]*\]|/:[a-z]|\.\.\."
)


def definition_of(server: PastedServer) -> tuple[Definition, list[str]]:
    """The definition, and notes on it."""
    if server.problem:
        raise Refusal(server.problem)
    if server.hosted:
        return _hosted_definition(server, server.hosted)
    _check(server)
    headers = sort_headers(server.headers)
    is_oauth = server.oauth == "yes" or (server.oauth == "unless_keyed" and not headers.credentials)
    # Cursor's entries and bare URLs name no transport.
    looks_like_sse = server.url.partition("?")[0].rstrip("/").endswith("/sse")
    transport = server.transport or ("sse" if looks_like_sse else "http")
    manifest: dict[str, Any] = {
        "displayName": given_name(server) or proposed_name(server.url),
        "mcp": {"url": server.url, "transport": transport, "defaultHeaders": headers.settings},
    }
    notes = [*_header_notes(headers, is_oauth), *server.notes]
    if has_a_random_key(description := _line(server.description, MAX_DESCRIPTION_LENGTH)):
        notes.append("Left out its description, which seems to hold a key.")
    elif description:
        manifest["description"] = description
    if not icon_url_problem(server.icon):
        if key_in_url(server.icon, random_parts=False):
            notes.append("Left out its icon, whose URL seems to hold a key.")
        else:
            manifest["icon"] = server.icon
    if is_oauth:
        manifest["auth"] = {"type": "oauth", "scopes": server.scopes}
    elif headers.secrets:
        manifest["auth"] = {"type": "headers", "headers": declared_headers(headers.secrets)}
    return parse_manifest(manifest), list(dict.fromkeys(notes))


def given_name(server: PastedServer) -> str:
    """Empty if the form gives none. A mistyped command may have put a key or a URL in its place."""
    name = _line(server.name, MAX_NAME_LENGTH)
    return "" if has_a_random_key(name) or re.search("://|[={]|^<", name) else name


def _hosted_definition(server: PastedServer, command: HostedCommand) -> tuple[Definition, list[str]]:
    """Its program is not yet resolved, so its id and digest mean nothing."""
    description = _line(server.description, MAX_DESCRIPTION_LENGTH)
    named = {"name": given_name(server) or command.data["name"]}
    try:
        read = parse_hosted(
            command.data | named | {"description": "" if has_a_random_key(description) else description}
        )
    except Refusal as refusal:
        lines = (f"its {problem.sentence.removeprefix('hosted.')}" for problem in refusal.details)
        raise Refusal(*lines) from None
    notes = [*command.notes, *read.notes, *server.notes]
    return Definition.hosted("", read.name, read.program, read.description), list(dict.fromkeys(notes))


def _check(server: PastedServer) -> None:
    """No refusal quotes the URL, which may hold a key."""
    if server.transport == "stdio":
        raise Refusal("it is said to speak stdio, but has no command.")
    if server.transport not in ("", "http", "sse"):
        raise Refusal("its transport is neither Streamable HTTP nor SSE.")
    if not server.url:
        raise Refusal("it has no URL.")
    if _PLACEHOLDER.search(unquote(server.url[:MAX_URL_LENGTH])):
        raise Refusal("its URL has a variable or placeholder in it. Put the real value there, unless it is a key.")
    try:
        parse_url(server.url)
    except Refusal as refusal:
        raise Refusal(f"its URL {refusal}") from None
    if problem := server_url_problem(server.url):
        raise Refusal(f"its URL {problem}")


def _header_notes(headers: SortedHeaders, is_oauth: bool) -> list[str]:
    secrets = [name for name, _ in headers.secrets]
    without_a_value = [name for name in secrets if name not in headers.credentials]
    notes = {
        "No pasted value was kept for {}. Each Installation enters its own.": [] if is_oauth else secrets,
        "Left out {}, because the server signs people in with OAuth.": headers.credentials if is_oauth else [],
        "No value was kept for {}. If it is a setting, add it to each Installation's plain headers.": (
            without_a_value if is_oauth else []
        ),
        "Left out {}, which only the Gateway or a proxy may set.": headers.reserved,
    }
    return [sentence.format(", ".join(names)) for sentence, names in notes.items() if names]


def _line(text: str, limit: int) -> str:
    return "".join(filter(is_one_line, text[:limit])).strip()
