"""Reads one server's entry in any client's settings. Those that plugins use too are in `formats.server_entries`."""

from __future__ import annotations

import json
import math
import re
from typing import Any

from formats.credential_detection import names_a_credential
from formats.json_values import list_of, object_of, objects_in, text_of
from formats.refusal import Refusal
from formats.server_entries import (
    MAX_ARGUMENTS,
    URL_FIELDS,
    RemoteEntry,
    read_server_entry,
    transport_of,
    unsupported_fields,
)
from formats.snippets.clients.bridges import read_command
from formats.snippets.clients.pasted_server import CLIENT_NOTE, TOOLS_NOTE, PastedHeader, PastedServer
from formats.snippets.syntax.shell_words import command_at

# Other clients' names for Claude Code's fields.
_SPELLINGS = {
    "uri": "url", "serverURL": "url", "server_url": "url", "baseUrl": "url", "transportType": "type",
    "cmd": "command", "envs": "env", "environment": "env",
    "httpHeaders": "http_headers",
}  # fmt: skip
_TARGETS = (*URL_FIELDS, "command")
# Objects whose members belong to the entry: Continue's, Visual Studio's, Cline's, Zed's and Anthropic's API's.
_INNER_OBJECTS = ("requestOptions", "requestInit", "transport", "command", "tool_configuration")
_BEARER_FIELDS = ("bearer_token", "bearerToken", "apiKey", "authorization_token", "authorization")
_TOOL_LIST = re.compile("((enabled|disabled|allowed|available|included?|excluded?)_?)?tools", re.IGNORECASE)
_CLIENT_FIELDS = ("clientId", "client_id", "CLIENT_ID")
# Codex's and Goose's lists of the variables that a client passes on from its own environment.
_PASSED_ON = ("env_vars", "env_keys")
_OF_THE_MACHINE = {
    "cwd": "a hosted server sees none of the member's folders",
    "envFile": "add that file's variables as settings and secrets",
}
_PATH_OF_A_LAUNCHER = re.compile(r"(?:[A-Za-z]:|~)?[/\\].*[/\\](?:npx|npm|uvx?|bunx|pnpm|pipx)(?:\.\w{3})?")


def is_entry(value: object) -> bool:
    """Tells an entry from an object of entries, one of which may be named "url" or "command"."""
    if not isinstance(value, dict):
        return False
    has_a_target = any(
        isinstance(found, str | list) for name, found in value.items() if _SPELLINGS.get(name, name) in _TARGETS
    )
    return has_a_target or "path" in object_of(value.get("command")) or "url" in object_of(value.get("transport"))


def server_of_entry(name: str, written: dict[str, Any]) -> PastedServer:
    server = PastedServer(name, description=text_of(written.get("description")))
    entry = _in_one_spelling(written)
    try:
        if transport_of(entry) == "stdio" or (entry.get("command") and not any(map(entry.get, URL_FIELDS))):
            read_command(server, _command_words(entry), _environment(entry))
            if server.hosted:
                server.notes += [
                    f"Left out {field}: {why}." for field, why in _OF_THE_MACHINE.items() if entry.get(field)
                ]
        elif isinstance(remote := read_server_entry(entry), RemoteEntry):
            _read_remote(server, remote, entry)
    except Refusal as refusal:
        server.problem = str(refusal)
    if any(value not in (None, [], ["*"]) for field, value in entry.items() if _TOOL_LIST.fullmatch(field)):
        server.notes.append(TOOLS_NOTE)
    return server


def _in_one_spelling(written: dict[str, Any]) -> dict[str, Any]:
    entry = {_SPELLINGS[name]: value for name, value in written.items() if name in _SPELLINGS} | written
    for name in _INNER_OBJECTS:
        if isinstance(entry.get(name), dict):
            inner = entry.pop(name)
            entry = inner | ({"command": inner.get("path")} if name == "command" else {}) | entry
            if isinstance(inner.get("headers"), dict) and isinstance(entry["headers"], dict):
                entry["headers"] = inner["headers"] | entry["headers"]
    if isinstance(listed := entry.get("headers"), list) and all("name" in object_of(each) for each in listed):
        entry["headers"] = {text_of(each["name"]): each.get("value") for each in objects_in(listed)}
    for name in ("headers", "http_headers"):
        if isinstance(entry.get(name), dict):
            entry[name] = {header: _header_text(value) for header, value in entry[name].items()}
    # YAML's booleans are text here.
    if text_of(entry.get("oauth")).lower() == "true" or object_of(entry.get("auth")).get("type") == "oauth":
        entry["oauth"] = object_of(entry.get("auth"))
    if _as_text(object_of(entry.get("oauth")).get("enabled")).lower() == "false":
        del entry["oauth"]
    return entry


def _command_words(entry: dict[str, Any]) -> list[str]:
    command, args = entry.get("command"), list_of(entry.get("args"))
    # OpenCode takes a list, and Cursor a whole command line. A path may hold spaces.
    words = list_of(command)
    if isinstance(command, str) and not _PATH_OF_A_LAUNCHER.fullmatch(command[:1000]):
        words = command.split() if args else command_at(command)[0]
    if isinstance(entry.get("args"), str):
        args = command_at(entry["args"])[0]
    if len(words) + len(args) > MAX_ARGUMENTS:
        raise Refusal(f"its command has more than {MAX_ARGUMENTS} arguments.")
    return [_value_text(word).strip() for word in [*words, *args]]


def _environment(entry: dict[str, Any]) -> dict[str, str]:
    written = entry.get("env") or {}
    if not isinstance(written, dict):
        pairs = (
            (each.get("name"), each.get("value")) if isinstance(each, dict) else _as_text(each).partition("=")[::2]
            for each in list_of(written)
        )
        written = {text_of(name): value for name, value in pairs}
    passed_on = [name for field in _PASSED_ON for name in map(text_of, list_of(entry.get(field))) if name]
    # To VS Code, null means that the variable is not set. For a credential, it is a blank to fill in.
    given = {name: value for name, value in written.items() if value is not None}
    passed_on += [name for name in written if name not in given and names_a_credential(name)]
    env = {name: f"${{{name}}}" for name in passed_on} | {name: _value_text(value) for name, value in given.items()}
    if len(env) > MAX_ARGUMENTS:
        raise Refusal(f"it has more than {MAX_ARGUMENTS} variables.")
    return env


def _value_text(value: object) -> str:
    """People write JSON itself where a client wants JSON in a string."""
    if isinstance(value, dict | list):
        return json.dumps(value, default=str)
    if not (text := _as_text(value)) and value != "":
        raise Refusal("one of its arguments or variables is neither text nor a number. Put it in quotes.")
    return text


def _read_remote(server: PastedServer, remote: RemoteEntry, entry: dict[str, Any]) -> None:
    server.url, server.scopes = remote.url, [scope for scope in remote.scopes if scope]
    # These types, of OpenCode and of two model APIs, name no transport. Gemini's httpUrl is always Streamable HTTP.
    is_open = entry.get("type") in ("remote", "mcp", "url")
    server.transport = "" if is_open else remote.transport or ("http" if entry.get("httpUrl") else "")
    server.oauth = "yes" if remote.declares_oauth else "unless_keyed" if server.scopes else "no"
    server.headers = [PastedHeader(name, value) for name, value in remote.headers]
    if any(map(entry.get, _BEARER_FIELDS)):
        server.headers.append(PastedHeader("Authorization", "Bearer", is_secret=True))
    if any(field in object_of(entry.get(part)) for part in ("oauth", "auth") for field in _CLIENT_FIELDS):
        server.notes.append(CLIENT_NOTE)
    server.notes += [f"Left out {field}, which must be an object." for field in remote.malformed_fields]
    server.notes += [f"Left out {field}, which the Hub can't use." for field in unsupported_fields(entry)]


def _header_text(value: object) -> str:
    """HTTP writes a list with commas."""
    return ",".join(map(_as_text, value)) if isinstance(value, list) else _as_text(value)


def _as_text(value: object) -> str:
    is_a_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if isinstance(value, str) else json.dumps(value) if is_a_number else ""
