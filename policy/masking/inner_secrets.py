"""Finds what is secret by itself inside a hosted server's value, which may be a connection string, JSON or a file."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from urllib.parse import unquote, unquote_plus

from formats.credential_detection import looks_like_a_credential, names_a_credential

# Every reply is searched for each part. A key file of the longest length has about 125, of 30,000 characters.
MAX_PARTS, MAX_CHARACTERS_OF_PARTS = 400, 64_000
_MAX_DEPTH = 8
# In a URL, or at the start of a Go driver's user:password@tcp(host)/database. People leave / and @ in it unescaped.
_AFTER_A_USER = re.compile(r"(?:://|^)[^/:@\s]*+:(?!//)(\S+)@")
_BEFORE_THE_FIRST_AT = re.compile(r"://[^/:@\s]*+:([^@\s]++)@")
# Some services take a token as the user name.
_USER_ALONE = re.compile(r"://([^/:@\s]++):?@")
_NAME_AND_EQUALS = re.compile(r"(?<![\w.-])([\w.-]++) *+= *+")
# The ways in which libpq, ODBC, ADO.NET and a URL's query end a value. Each that fits is taken.
_VALUE_FORMS = tuple(
    map(
        re.compile,
        [r"'((?:\\.|[^'\\])*+)'", r'"([^"]*+)"', r"\{((?:\}\}|[^}])*+)\}", r"(\S++)", r"([^;\n]++)", r"([^\s&;]++)"],
    )
)


def with_inner_secrets(value: str, depth: int = _MAX_DEPTH) -> Iterator[str]:
    """The value, each of its lines, and the passwords and tokens inside it. Some come more than once."""
    yield value.strip()
    yield from (line.strip() for line in value.splitlines())
    if (document := _json_container(value)) is not None:
        yield from _inside_json(document, depth, is_credential=False)
    else:
        yield from _passwords(value)


def has_too_many_parts(value: str) -> bool:
    parts: set[str] = set()
    for part in with_inner_secrets(value):
        parts.add(part)
        if len(parts) > MAX_PARTS or sum(map(len, parts)) > MAX_CHARACTERS_OF_PARTS:
            return True
    return False


def _passwords(text: str) -> Iterator[str]:
    for password in [*_AFTER_A_USER.findall(text), *_BEFORE_THE_FIRST_AT.findall(text)]:
        yield from (password, unquote(password))
    yield from filter(looks_like_a_credential, map(unquote, _USER_ALONE.findall(text)))
    for name in _NAME_AND_EQUALS.finditer(text):
        if names_a_credential(name[1]):
            for found in filter(None, (form.match(text, name.end()) for form in _VALUE_FORMS)):
                password = found[1]
                yield from (password, unquote(password), unquote_plus(password))
                yield re.sub(r"\\(.)", r"\1", password).replace("}}", "}")


def _inside_json(item: object, depth: int, *, is_credential: bool) -> Iterator[str]:
    if depth == 0:
        return
    if isinstance(item, dict):
        for name, member in item.items():
            yield from _inside_json(member, depth - 1, is_credential=names_a_credential(name))
    elif isinstance(item, list):
        for member in item:
            yield from _inside_json(member, depth - 1, is_credential=is_credential)
    elif isinstance(item, str):
        # A service account's token_uri is a public address.
        is_plain_url = item.startswith("https://") and not looks_like_a_credential(item)
        if is_credential and not is_plain_url:
            yield from with_inner_secrets(item, depth - 1)
        elif (document := _json_container(item)) is not None:
            yield from _inside_json(document, depth - 1, is_credential=False)
        else:
            yield from _passwords(item)


def _json_container(text: str) -> object:
    """None unless the text is a JSON object or array."""
    try:
        return json.loads(text, strict=False) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None
