"""Reads the options of `mcp add` commands and of bridges such as mcp-remote, which share most of their spellings."""

from __future__ import annotations

import re
from collections import deque

from formats.credential_detection import names_a_credential
from formats.json_values import object_of, text_of
from formats.manifests.header_secrets import AUTH_SCHEME
from formats.manifests.plain_headers import MAX_VALUE_LENGTH
from formats.refusal import Refusal
from formats.server_entries import transport_of
from formats.snippets.addresses import unwrapped
from formats.snippets.clients.pasted_server import CLIENT_NOTE, TOOLS_NOTE, PastedHeader, PastedServer
from formats.snippets.headers import limits_tools
from formats.snippets.syntax.decoders import decode_pasted_json

Environment = dict[str, str]

_OPTION = re.compile(r"--?(?P<name>[A-Za-z][\w-]*)(?:[= ](?P<value>.*))?", re.DOTALL)
# Any other option is taken to have a value, so that a key is never mistaken for the server's name.
_SWITCHES = {
    "y", "yes", "g", "global", "trust", "force", "workspace", "project", "user", "debug", "silent", "allowhttp",
    "enableproxy", "clientsecret", "oauth", "readonly",
}  # fmt: skip
# Each with the transport that it implies.
_URL_OPTIONS = {"url": "", "serverurl": "", "sse": "sse", "streamablehttp": "http", "http": "http"}
_TAKE_A_URL = {*_URL_OPTIONS, "resource", "oauthresource", "tokenurl", "baseurl", "proxy"}
# Amp and Goose write Name=value.
_HEADER = re.compile(r"\s*(?P<name>[\w-]+)\s*[:=](?!//)(?P<value>.*)", re.DOTALL)
_ONE_VARIABLE = re.compile(r"\s*\$\{?(?:env:)?(\w+)\}?\s*")


def is_url(word: str) -> bool:
    return word.lower().lstrip("<").startswith(("http://", "https://", "ws://", "wss://"))


def read_options(server: PastedServer, words: deque[str], env: Environment) -> None:
    """Applies the options at the start of `words`, and takes them off it. `env` gains what they set."""
    while words and (option := _OPTION.fullmatch(_spelled_out(words[0]))):
        words.popleft()
        name, value = re.sub("[-_]", "", option["name"]).lower(), option["value"]
        takes_next = words and name not in _SWITCHES and not words[0].startswith("-")
        if value is None and takes_next and (not is_url(words[0]) or name in _TAKE_A_URL):
            value = words.popleft()
        if name in ("header", "headers") or option["name"] == "H":
            _read_headers(server, value or "", words, env)
        else:
            _apply(server, name, value or "", env)
        # Claude Code takes several after one --env.
        while name in ("env", "e") and words and re.match(r"\w+=", words[0]):
            _apply(server, name, words.popleft(), env)


def _spelled_out(word: str) -> str:
    """curl and its like take -sSH, and a header with no space before it."""
    found = re.fullmatch(r"-[fikLNsSv]*H([\w-]+:.*)?", word, re.DOTALL)
    return word if not found else f"--header={found[1]}" if found[1] else "--header"


def _apply(server: PastedServer, name: str, value: str, env: Environment) -> None:
    match name:
        case _ if name in _URL_OPTIONS:
            server.url, server.transport = unwrapped(value), _URL_OPTIONS[name] or server.transport
        case "transport" | "type" | "t":
            # mcp-remote falls back from http-first and sse-first, so they leave the transport open.
            is_open = value.endswith("-first") or value in ("auto", "remote")
            server.transport = "" if is_open else transport_of({"type": value.removesuffix("-only")})
        case "stdio":
            server.transport = "stdio"
        case "env" | "e":
            env.update([value.partition("=")[::2]])
        case "name":
            server.name = value
        case "description":
            server.description = value
        case "bearertokenenvvar" | "bearertoken" | "oauth2bearer" | "bearer" | "token":
            server.headers.append(PastedHeader("Authorization", "Bearer", is_secret=True))
        case "oauth" | "auth" if name == "oauth" or value == "oauth":
            server.oauth = "yes"
        case "scopes" | "oauthscopes" | "oauthscope":
            server.oauth, server.scopes = "unless_keyed", value.replace(",", " ").split()
        case "staticoauthclientmetadata":
            server.oauth, server.scopes = "unless_keyed", _scopes_in(value)
        case "clientid" | "clientsecret" | "oauthclientid" | "oauthclientsecret" | "staticoauthclientinfo":
            server.oauth = "unless_keyed"
            server.notes.append(CLIENT_NOTE)
        case "ignoretool" | "includetools" | "excludetools" | "tools" | "toolsets" | "readonly":
            server.notes.append(TOOLS_NOTE)
        case "resource" | "oauthresource":
            server.notes.append("Left out its OAuth resource: the Hub asks for the one that the server names.")
        case _ if name == "headerfile" or (names_a_credential(name) and not name.endswith("timeout")):
            server.notes.append("Left out an option that passes a credential in a way that the Hub does not know.")


def _scopes_in(metadata: str) -> list[str]:
    try:
        return text_of(object_of(decode_pasted_json(metadata)).get("scope")).split()
    except Refusal:
        # It may be a file's name.
        return []


def _read_headers(server: PastedServer, first: str, words: deque[str], env: Environment) -> None:
    if re.fullmatch(r"[\w-]+:?", first) and _is_a_value(words):
        # mcp-proxy takes the name and the value as two words, and people forget the quotes.
        value = words.popleft()
        if AUTH_SCHEME.fullmatch(value) and _is_a_value(words):
            value += f" {words.popleft()}"
        first = f"{first.removesuffix(':')}:{value}"
    elif (found := _HEADER.fullmatch(first)) and AUTH_SCHEME.fullmatch(found["value"]) and _is_a_value(words):
        first += f" {words.popleft()}"
    while first.endswith(",") and _is_a_value(words):
        first += words.popleft()
    add_header(server, first, env)
    # Claude Code takes several after one --header.
    while words and re.match(r"\w[\w-]*:(?!//|\d+(/|$))", words[0]):
        add_header(server, words.popleft(), env)


def _is_a_value(words: deque[str]) -> bool:
    return bool(words) and not words[0].startswith("-") and (len(words) > 1 or not is_url(words[0]))


def add_header(server: PastedServer, line: str, env: Environment) -> None:
    """A variable's value in `env` gives only the header's name and scheme: it is a secret, unless it limits tools."""
    whole = _looked_up(line, env)
    if not (found := _HEADER.fullmatch(whole)):
        server.problem = "one of its headers is not written as Name: value."
        return
    value = _looked_up(found["value"], env)
    is_from_env = (whole, value) != (line, found["value"])
    server.headers.append(PastedHeader(found["name"], value, is_secret=is_from_env and not limits_tools(found["name"])))


def _looked_up(text: str, env: Environment) -> str:
    variable = _ONE_VARIABLE.fullmatch(text)
    return env.get(variable[1], text)[: MAX_VALUE_LENGTH + 1] if variable else text
