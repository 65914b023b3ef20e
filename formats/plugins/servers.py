"""A plugin's MCP servers. One that can't be used is left out, with a note."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from pydantic import ValidationError

from formats.manifests.rules import MAX_NAME_LENGTH, MAX_SCOPES, OAuth
from formats.plugins.contents import PLUGIN_ROOT, VARIABLE, LocalServer, RemoteServer
from formats.plugins.documents import Document, line_of, object_of, strings_in
from formats.plugins.headers import read_headers, written_headers
from formats.plugins.variables import NAME, ReservedVariable, Variables, refuse_reserved
from formats.refusal import Refusal
from formats.text import is_one_line, quoted_line
from formats.urls.embedded_keys import url_key_problem
from formats.urls.origins import MAX_URL_LENGTH, parse_url

MAX_SERVERS = 100
MAX_ARGUMENTS = 200
MAX_TEXT_LENGTH = 8192
_HTTP = ("http", "streamable-http", "streamable_http", "streamablehttp")
_LEFT_OUT = re.compile(r'The server "(?P<name>.*?)" was left out: (?P<why>.*)')
_WITH_DEFAULT = re.compile(rf"\$\{{({NAME.pattern}):-")


def by_name(declarations: Iterable[object]) -> Document:
    """Wrapped or bare. As in Claude Code, a later server takes an earlier namesake's place."""
    servers: Document = {}
    for declared in map(object_of, declarations):
        wrapper = next((key for key in ("mcpServers", "mcp_servers") if key in declared), None)
        if wrapper and not isinstance(declared[wrapper] or {}, dict):
            raise Refusal(f"{wrapper} must be an object, with a server under each name.")
        servers |= object_of(declared[wrapper]) if wrapper else {k: v for k, v in declared.items() if k != "$schema"}
        if len(servers) > MAX_SERVERS:
            raise Refusal(f"The plugin declares more than {MAX_SERVERS} MCP servers.")
    return servers


def read_servers(declared: Document, variables: Variables, notes: list[str]) -> list[RemoteServer | LocalServer]:
    servers = []
    for name, server in declared.items():
        refuse_reserved(_used_values(object_of(server)))
        subject = f'The server "{quoted_line(name, MAX_NAME_LENGTH)}"'
        remarks: list[str] = []
        try:
            servers.append(_server(name, server, variables, remarks))
        except ReservedVariable:
            raise
        except Refusal as refusal:
            notes.append(f"{subject} was left out: {refusal}")
        else:
            notes += [f"{subject}: {remark}" for remark in remarks]
    return servers


def left_out_servers(notes: Iterable[str]) -> dict[str, str]:
    """By name, why each was left out. The notes of `read_servers` are all that a stored version keeps of them."""
    return {found["name"]: found["why"] for note in notes if (found := _LEFT_OUT.fullmatch(note))}


def why_not_in_opencode(declared: Document) -> str:
    for name, server in declared.items():
        subject = f'the server "{quoted_line(name, MAX_NAME_LENGTH)}"'
        for text in strings_in(_used_values(object_of(server))):
            if found := _WITH_DEFAULT.search(text):
                variable = quoted_line(found[1], 80)
                return f"OpenCode takes no ${{NAME:-default}}, and {subject} gives {variable} a default."
        command = line_of(object_of(server).get("command"), 200).replace("\\", "/")
        if "/" in command.partition(" ")[0] and not command.startswith(("/", "${")):
            advice = f"write ${{{PLUGIN_ROOT}}}/{command.removeprefix('./')}"
            return f"OpenCode can't start the relative command of {subject}: {advice}."
    return ""


def _used_values(server: Document) -> list[object]:
    return [*map(server.get, ("url", "command", "args", "env")), *(value for _, value in written_headers(server))]


def _server(name: str, server: object, variables: Variables, notes: list[str]) -> RemoteServer | LocalServer:
    if not name.strip() or len(name) > MAX_NAME_LENGTH or not is_one_line(name):
        raise Refusal(f"its name must be one line of 1 to {MAX_NAME_LENGTH} characters.")
    if not isinstance(server, dict) or not server.keys() & {"url", "command"}:
        raise Refusal("it has neither a url nor a command.")
    notes += [f"Its {field} is not used." for field in ("headersHelper", "cwd") if server.get(field)]
    kind = line_of(server.get("type"), 40).lower() or ("stdio" if server.get("command") else "http")
    if kind == "stdio":
        return _local(name, server, variables)
    if kind not in (*_HTTP, "sse"):
        raise Refusal(f'its type is "{kind}", and the Hub knows only http, sse and stdio.')
    return RemoteServer(
        name=name,
        transport="sse" if kind == "sse" else "http",
        url=_url(server.get("url"), variables, notes),
        headers=read_headers(server, variables, notes),
        declares_oauth=isinstance(server.get("oauth"), dict) or server.get("oauth") is True,
        scopes=_scopes(object_of(server.get("oauth")).get("scopes") or server.get("scopes") or [], notes),
    )


def _url(written: object, variables: Variables, notes: list[str]) -> str:
    """Variables are settled now: an Endpoint is approved for a known origin, and a URL is no place for a secret."""

    def default(found: re.Match[str]) -> str:
        if found["default"] is None:
            raise Refusal(f"its url holds the variable {quoted_line(found['name'], 80)}, which has no default.")
        notes.append(f"Its url takes the default of {quoted_line(found['name'], 80)}.")
        return found["default"]

    url = _text(written or "", "url", variables, MAX_URL_LENGTH)
    url = VARIABLE.sub(default, url).strip()
    if not url:
        raise Refusal("its url is empty.")
    if "${" in url:
        raise Refusal("its url holds a variable that the Hub can't fill in.")
    try:
        parse_url(url)
    except Refusal as refusal:
        raise Refusal(f"its url {refusal}") from None
    # A random part of the path may be an id, which a plugin has no other way to give.
    if problem := url_key_problem(url, random_parts=False):
        raise Refusal(f"its url {problem} Send the key in a header.")
    return url


def _scopes(written: object, notes: list[str]) -> list[str]:
    try:
        scopes = OAuth.model_validate(
            {"type": "oauth", "scopes": written.split() if isinstance(written, str) else written}
        )
        if len(scopes.scopes) <= MAX_SCOPES:
            return scopes.scopes
    except ValidationError:
        pass
    notes.append(f"Its OAuth scopes were left out: they must be at most {MAX_SCOPES} words of printable ASCII.")
    return []


def _local(name: str, server: Document, variables: Variables) -> LocalServer:
    command, args, env = server.get("command"), server.get("args") or [], server.get("env") or {}
    if not isinstance(command, str) or not command.strip():
        raise Refusal("its command must be a program's name or path.")
    if not isinstance(args, list) or len(args) > MAX_ARGUMENTS:
        raise Refusal(f"its args must be a list of at most {MAX_ARGUMENTS} strings.")
    if not isinstance(env, dict) or len(env) > MAX_ARGUMENTS or not all(map(NAME.fullmatch, env)):
        raise Refusal(f"its env must be an object of at most {MAX_ARGUMENTS} variables, named like API_KEY.")
    return LocalServer(
        name=name,
        command=_text(command.strip(), "command", variables),
        args=[_text(argument, "args", variables) for argument in args],
        env={key: _text(value, "env", variables) for key, value in env.items()},
    )


def _text(value: object, field: str, variables: Variables, limit: int = MAX_TEXT_LENGTH) -> str:
    if not isinstance(value, str | int | float):
        raise Refusal(f"its {field} must hold text.")
    text = value if isinstance(value, str) else json.dumps(value)
    # Measured first too, because defaults make it longer.
    if len(text) > limit or len(text := variables.rewritten(text)) > limit:
        raise Refusal(f"its {field} holds more than {limit:,} characters in one string.")
    # An argument may be a script of several lines.
    if not is_one_line(re.sub("[\n\t]", "", text)):
        raise Refusal(f"its {field} holds a control character.")
    return text
