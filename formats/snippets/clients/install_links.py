"""Decodes the links behind the "Add to Cursor" and "Install in VS Code" buttons of vendors' pages."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import parse_qs, unquote

from formats.refusal import Refusal
from formats.snippets.clients.entries import server_of_entry
from formats.snippets.clients.layouts import servers_in
from formats.snippets.clients.options import add_header
from formats.snippets.clients.pasted_server import PastedServer
from formats.snippets.syntax.decoders import decode_pasted_json

# How such a link starts.
INSTALL_LINK = (
    r"(?:cursor|goose|lmstudio|kiro)://|(?:vscode|vscode-insiders|vsweb\+mcp):(?:/*mcp)?/install"
    r"|https://(?:www\.)?(?:cursor\.com/(?:[a-z-]{2,5}/)?(?:install-mcp|link/mcp/install)|lmstudio\.ai/install-mcp"
    r"|(?:insiders\.)?vscode\.dev/redirect|kiro\.dev/launch/mcp/add|aka\.ms/vs/mcp-install|vs-open\.link/mcp-install)"
)
_DAMAGED = "The install link holds no server that can be read: copy the whole of its address."


def is_install_link(text: str) -> bool:
    return bool(re.match(INSTALL_LINK, text, re.IGNORECASE))


def servers_of_link(link: str) -> Iterator[PastedServer]:
    query = link.partition("?")[2]
    # vscode.dev may carry a whole vscode: link.
    if is_install_link(inner := unquote(query.removeprefix("url=").partition("&")[0])):
        query = inner.partition("?")[2]
    fields = parse_qs(query)
    first = {name: values[0] for name, values in fields.items()}
    if link.lower().startswith("goose:"):
        return iter([_of_goose(first, fields)])
    try:
        data = decode_pasted_json(_json_of(first["config"]) if "config" in first else unquote(query))
    except (Refusal, ValueError):
        raise Refusal(_DAMAGED) from None
    if not (servers := [replace(server, name=first.get("name") or server.name) for server in servers_in(data)]):
        raise Refusal(_DAMAGED)
    return iter(servers)


def _json_of(config: str) -> str:
    """VS Code's links hold JSON, and Cursor's hold it in base64, sometimes escaped once more."""
    if not config.startswith(("{", "%7B")):
        config = base64.urlsafe_b64decode(config.replace(" ", "+") + "==").decode()
    return unquote(config) if config.startswith("%7B") else config


def _of_goose(first: dict[str, str], fields: dict[str, list[str]]) -> PastedServer:
    server = PastedServer(first.get("name", ""), description=first.get("description", ""))
    if "url" in first:
        server = server_of_entry(server.name, {name: first.get(name) for name in ("url", "type", "description")})
    else:
        # What follows a variable's name is its description.
        names = [each.partition("=")[0] for each in fields.get("env", [])]
        entry = {"type": "stdio", "command": fields.get("cmd"), "args": fields.get("arg"), "env_keys": names}
        server = server_of_entry(server.name, entry | {"description": server.description})
    for line in fields.get("header", []):
        add_header(server, line, {})
    return server
