"""Reads a command as the remote server that it only relays to, as `npx mcp-remote URL` does, or as one to host."""

from __future__ import annotations

import re
from collections import deque

from formats.hosted.launching.commands import hosted_of_command
from formats.refusal import Refusal
from formats.snippets.addresses import address_in, unwrapped
from formats.snippets.clients.options import Environment, is_url, read_options
from formats.snippets.clients.pasted_server import PastedHeader, PastedServer
from formats.snippets.syntax.shell_words import command_at

# As a package with its scope and version, an image with its tag, or a program or its script in a folder.
_BRIDGE = re.compile(
    r"(?:^|[/\\:])(mcp-remote(?:-client)?|mcp[-_]proxy|supergateway)"
    r"(?:\.cmd|\.exe|\.git|(?:@|==|:)[\w.^~-]*|[/\\]dist[/\\]\w+\.js)?$"
)
_SHELL_OPTIONS = ("-c", "-lc", "/c", "/C", "-Command")


def read_command(server: PastedServer, words: list[str], env: Environment) -> None:
    """Fills in the remote server that the command relays to. If there is none, the program to host."""
    written = words
    if len(words) > 1 and words[-2] in _SHELL_OPTIONS:
        words = command_at(words[-1])[0]
    server.transport = ""
    bridge, arguments = _bridge_and_arguments(words)
    target = ""
    while arguments and arguments[0] != "--":
        read_options(server, arguments, env)
        if arguments and arguments[0] != "--":
            word = arguments.popleft()
            # After its URL mcp-remote takes only a port. Before one, mcp-proxy takes a program to serve.
            if not target and not (is_url(word) or bridge.startswith("mcp-remote")):
                break
            target = target or word
    server.url = server.url or address_in(target) or unwrapped(target)
    if not server.url:
        server.transport = "stdio"
        try:
            server.hosted = hosted_of_command(written, env)
        except Refusal as refusal:
            server.problem = str(refusal)
    elif bridge.endswith("proxy"):
        _apply_mcp_proxy_defaults(server, env)


def _bridge_and_arguments(words: list[str]) -> tuple[str, deque[str]]:
    """A runner may name the package first and its program after that, so the last name before the URL counts."""
    bridge, after = "", len(words)
    for index, word in enumerate(words):
        if bridge and is_url(word):
            break
        if not is_url(word) and (found := _BRIDGE.search(word[-200:])):
            bridge, after = found[1], index + 1
    # npm exec takes a -- before the program's arguments. For mcp-proxy one starts a local command.
    return bridge, deque(word for word in words[after:] if word != "--" or not bridge.startswith("mcp-remote"))


def _apply_mcp_proxy_defaults(server: PastedServer, env: Environment) -> None:
    if not server.transport and not server.url.rstrip("/").endswith("/mcp"):
        server.transport = "sse"
    if "API_ACCESS_TOKEN" in env:
        server.headers.append(PastedHeader("Authorization", "Bearer", is_secret=True))
