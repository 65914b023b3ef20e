"""Makes definitions from a pasted mcp.json or server.json. No pasted header value is kept or repeated."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from formats.json_files import repeated_keys
from formats.manifests.definition import Definition
from formats.manifests.header_secrets import declared_headers
from formats.manifests.reader import MAX_PROBLEMS, parse_manifest, server_url_problem
from formats.manifests.rules import MAX_DESCRIPTION_LENGTH, MAX_NAME_LENGTH, RESERVED_HEADER
from formats.refusal import Refusal
from formats.snippets.layouts import Pasted, servers_in
from formats.snippets.pasted_json import decode_pasted
from formats.text import is_one_line, quoted_line
from formats.urls.embedded_keys import key_in_url
from formats.urls.origins import host_of, parse_url

MAX_SNIPPET_LENGTH = 256 * 1024
MAX_SERVERS = 20

_STREAMABLE = ("", "http", "streamable", "streamablehttp", "remote")
_VARIABLE = re.compile(r"[{}<>]|\$[A-Z_]{2}|YOUR[_-]")


@dataclass(frozen=True)
class Snippet:
    definitions: list[Definition]
    notes: list[str]


def read_snippet(text: str) -> Snippet:
    definitions: list[Definition] = []
    notes: list[str] = []
    for server in _servers(text):
        label = quoted_line(server.name, MAX_NAME_LENGTH) or "The server"
        try:
            definitions.append(_definition(server, taken={each.display_name.lower() for each in definitions}))
        except Refusal as refusal:
            notes += [f"{label} was left out: {problem.sentence}" for problem in refusal.details]
        else:
            notes += [f"{definitions[-1].display_name}: {note}" for note in _notes(server, definitions[-1])]
        if len(definitions) > MAX_SERVERS:
            raise Refusal(f"The snippet has more than {MAX_SERVERS} remote servers: paste them in parts.")
    if len(notes) > MAX_PROBLEMS:
        notes[MAX_PROBLEMS - 1 :] = [f"And {len(notes) - MAX_PROBLEMS + 1} more notes."]
    if not definitions:
        raise Refusal(*notes or ["The snippet names no MCP server: paste an mcp.json or a server.json."])
    return Snippet(definitions, notes)


def _servers(text: str) -> list[Pasted]:
    if len(text) > MAX_SNIPPET_LENGTH:
        raise Refusal(f"The snippet is longer than {MAX_SNIPPET_LENGTH:,} characters: paste only its servers.")
    data = decode_pasted(text) if text.strip() else {}
    for *_, key in repeated_keys(data, depth=3):
        raise Refusal(f"The snippet gives {quoted_line(str(key), 80)} twice in one object: keep one.")
    try:
        return list(servers_in(data))
    except RecursionError:
        raise Refusal("The JSON is nested too deeply.") from None


def _definition(server: Pasted, taken: set[str]) -> Definition:
    _check_transport(server)
    _check_url(server.url)
    name = base = _line(server.name, MAX_NAME_LENGTH) or host_of(server.url)[:MAX_NAME_LENGTH]
    # A Hub-only server's id is made from its name.
    for number in range(2, len(taken) + 2):
        if name.lower() in taken:
            name = f"{base[: MAX_NAME_LENGTH - 3]} {number}"
    manifest: dict[str, Any] = {"displayName": name, "mcp": {"url": server.url}}
    if description := _line(server.description, MAX_DESCRIPTION_LENGTH):
        manifest["description"] = description
    if server.icon.startswith("https://") and not key_in_url(server.icon, random_parts=False):
        manifest["icon"] = server.icon
    if server.scopes is not None:
        manifest["auth"] = {"type": "oauth", "scopes": server.scopes}
    elif headers := [(header, value) for header, value in server.headers if not RESERVED_HEADER.match(header)]:
        manifest["auth"] = {"type": "headers", "headers": declared_headers(headers)}
    return parse_manifest(manifest)


def _check_transport(server: Pasted) -> None:
    transport = re.sub("[-_ ]", "", server.transport.lower())
    if transport in ("stdio", "local"):
        raise Refusal("it runs as a local command, and the Hub takes only remote servers.")
    if transport == "sse" or (not transport and server.url.partition("?")[0].rstrip("/").endswith("/sse")):
        raise Refusal("it uses the older SSE transport. Use its Streamable HTTP URL, which often ends in /mcp.")
    if transport not in _STREAMABLE:
        raise Refusal("its transport is not Streamable HTTP.")
    if not server.url:
        raise Refusal("it has no URL.")


def _check_url(text: str) -> None:
    """No problem quotes the URL, which may hold a key."""
    if _VARIABLE.search(unquote(text)):
        raise Refusal("its URL has a variable or placeholder in it. Put the real value there, unless it is a key.")
    try:
        parse_url(text)
    except Refusal as refusal:
        raise Refusal(f"its URL {refusal}") from None
    if problem := server_url_problem(text):
        raise Refusal(f"its URL {problem}")


def _notes(server: Pasted, definition: Definition) -> list[str]:
    notes = []
    if definition.secrets:
        headers = ", ".join(secret.header for secret in definition.secrets)
        notes.append(f"no pasted value was kept for {headers}. Each Installation enters its own.")
    if reserved := [header for header, _ in server.headers if RESERVED_HEADER.match(header)]:
        notes.append(f"left out {quoted_line(', '.join(reserved))}, which the Gateway sets itself.")
    if key_in_url(server.icon, random_parts=False):
        notes.append("left out its icon, whose URL seems to hold a key.")
    if server.optional_headers:
        notes.append(f"left out {quoted_line(', '.join(server.optional_headers))}, which the server calls optional.")
    if definition.auth_type == "oauth" and len(server.headers) > len(reserved):
        notes.append("its headers were left out, because it signs in with OAuth.")
    if definition.auth_type == "none":
        notes.append("the snippet names no credentials. If the server signs people in, edit it to use OAuth.")
    return notes


def _line(text: str, limit: int) -> str:
    return "".join(filter(is_one_line, text[:limit])).strip()
