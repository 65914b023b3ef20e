"""Reads a command line: `claude mcp add` and its like in other clients, `code --add-mcp`, a server's own, or curl."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from formats.snippets.addresses import address_in, unwrapped
from formats.snippets.clients.bridges import read_command
from formats.snippets.clients.layouts import servers_in
from formats.snippets.clients.options import Environment, is_url, read_options
from formats.snippets.clients.pasted_server import PastedServer
from formats.snippets.syntax.decoders import decode_pasted_json
from formats.snippets.syntax.shell_words import command_at
from formats.typed_keys import may_hold_a_key

_RUNNERS = ("npx", "bunx", "pnpx", "uvx", "docker", "cmd")


def servers_of_command(words: list[str], env: Environment) -> Iterator[PastedServer]:
    """The words of an `mcp add` or `--add-mcp` command start there, without the client's own name."""
    for index, word in enumerate(words):
        rest = words[index + 1 :]
        if word.startswith("--add-mcp"):
            arguments = [each.removeprefix("--add-mcp=") for each in words[index:]]
            return (server for each in arguments if each.lstrip().startswith("{") for server in _servers_in(each))
        if word == "mcp" and rest[:1] in (["add"], ["add-json"]):
            return _added(rest[1:])
        if word.partition("@")[0] == "add-mcp":
            return _added(rest)
    server = PastedServer()
    if words[0].startswith("curl"):
        _read_curl(server, deque(words[1:]))
        return iter([server] if "mcp" in server.url.lower() else [])
    read_command(server, words, env)
    return iter([server])


def _added(arguments: list[str]) -> Iterator[PastedServer]:
    """Each client takes a name and then a URL, a command or JSON, with options anywhere before a command."""
    server, words = PastedServer(), deque(arguments)
    env: Environment = {}
    read_options(server, words, env)
    if words and not (is_url(words[0]) or words[0] in ("--", *_RUNNERS) or words[0].startswith("{")):
        # An option that seemed to take no value may have left its key here.
        server.name = "" if may_hold_a_key(name := words.popleft()) else name
        read_options(server, words, env)
    is_set_apart = bool(words) and words[0] == "--"
    if is_set_apart:
        words.popleft()
    if words and words[0].lstrip().startswith("{"):
        yield from (replace(each, name=each.name or server.name) for each in _servers_in(words[0]))
        return
    if words and not server.url:
        if not (is_url(words[0]) or server.transport not in ("", "stdio")) or words[0] in _RUNNERS:
            command = [*words] if is_set_apart else _without_the_clients_options(server, words, env)
            read_command(server, command if len(command) > 1 else command_at(command[0])[0], env)
            yield server
            return
        target = words.popleft()
        server.url = address_in(target) or unwrapped(target) or target
    while words:
        read_options(server, words, env)
        if words and is_url(word := words.popleft()) and not is_url(server.url):
            # Something before the URL lacked its quotes, so what was taken for the name may be part of a key.
            server.name, server.url = "", unwrapped(word)
    yield server


def _without_the_clients_options(server: PastedServer, words: deque[str], env: Environment) -> list[str]:
    """Until a --, a client still takes its own options from among the command's words."""
    command = [words.popleft()]
    while words and (word := words.popleft()) != "--":
        if word in ("-e", "--env") and words and "=" in words[0]:
            read_options(server, deque([word, words.popleft()]), env)
        elif word in ("-s", "--scope") and words and words[0] in ("user", "project", "local"):
            words.popleft()
        else:
            command.append(word)
    return [*command, *words]


def _servers_in(argument: str) -> Iterator[PastedServer]:
    # Windows PowerShell needs \" inside single quotes too.
    is_escaped = argument.lstrip("{ \n").startswith('\\"')
    return servers_in(decode_pasted_json(argument.replace('\\"', '"') if is_escaped else argument))


def _read_curl(server: PastedServer, words: deque[str]) -> None:
    while words:
        read_options(server, words, {})
        if words and is_url(word := words.popleft()):
            server.url = server.url or word
