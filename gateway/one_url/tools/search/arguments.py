"""Reads the arguments of `search_tools` and `call_tool`. A model's slip is forgiven if its meaning is clear."""

from __future__ import annotations

import json
from typing import Any

from msgspec import Raw

from formats.text import quoted_line
from gateway.limits.pacing import Sliced, in_thread
from gateway.one_url.tools.search.definitions import CALL_TOOL, DEFAULT_LIMIT, MAX_LIMIT, SEARCH_TOOLS
from gateway.one_url.wire.errors import INVALID_PARAMS
from gateway.protocol.json_parts import sliced_members
from gateway.protocol.messages import BadRequest
from gateway.protocol.outer_json import MAX_KEYS, OuterJsonReader, TooManyParts, first_byte

MAX_QUERY_LENGTH = 2000

_STRICT_READER = OuterJsonReader(is_strict=True)


def read_search(arguments: Any) -> Sliced[tuple[str, int]]:
    """The query and the limit."""
    given = yield from _as_object(arguments, SEARCH_TOOLS)
    query, limit = given.get("query"), given.get("limit")
    if isinstance(query, list) and all(isinstance(each, str) for each in query):
        query = " ".join(query)
    if not isinstance(query, str) or not query.strip() or len(query) > MAX_QUERY_LENGTH:
        raise _invalid(f"{SEARCH_TOOLS} needs a query: a text of 1 to {MAX_QUERY_LENGTH:,} characters.")
    if limit is None:
        return query, DEFAULT_LIMIT
    if isinstance(limit, str) and len(limit) < 10 and limit.strip().isdecimal():
        limit = int(limit)
    if type(limit) not in (int, float) or not limit >= 1 or limit % 1:
        raise _invalid(f"The limit of {SEARCH_TOOLS} must be a whole number from 1 to {MAX_LIMIT}.")
    return query, int(min(limit, MAX_LIMIT))


def read_call(arguments: Any) -> Sliced[tuple[str, Any]]:
    """The name of the tool that is meant, and its arguments. Those that came as text stay that text."""
    given = yield from _as_object(arguments, CALL_TOOL)
    name, inner = given.get("name"), given.get("arguments")
    name = name.strip() if isinstance(name, str) else ""
    # As for a direct call: a server that drops an unprintable character would run another tool than was authorized.
    if not (name and name.isprintable()):
        raise _invalid(f"{CALL_TOOL} needs a name, as one line of text: that of a tool which {SEARCH_TOOLS} found.")
    if name == CALL_TOOL:
        raise _invalid(f"{CALL_TOOL} can't call itself: give the name of a tool which {SEARCH_TOOLS} found.")
    # Dropping them would run the tool without arguments that the model meant it to have.
    if stray := [key for key in given if key not in ("name", "arguments")]:
        raise _invalid(f"{CALL_TOOL} takes only name and arguments: put {quoted_line(stray[0], 64)} inside arguments.")
    if isinstance(inner, tuple):
        inner = (yield from sliced_members(arguments))["arguments"]
    if isinstance(inner, str) or (isinstance(inner, Raw) and first_byte(inner) == b'"'):
        inner = yield from _object_in_text(inner)
    if inner is None:
        inner = {}
    if not (isinstance(inner, dict) or (isinstance(inner, Raw) and first_byte(inner) == b"{")):
        raise _invalid(f"The arguments that {CALL_TOOL} passes on must be a JSON object.")
    return name, inner


def _as_object(arguments: Any, tool: str) -> Sliced[dict[str, Any]]:
    if isinstance(arguments, Raw):
        try:
            pairs = yield from _STRICT_READER.read(arguments, levels=1)
        except TooManyParts:
            raise _invalid(f"The arguments of {tool} have over {MAX_KEYS:,} keys.") from None
        except (ValueError, RecursionError):
            raise _invalid(f"The arguments of {tool} are not JSON that the Hub can read.") from None
        arguments = dict(pairs) if type(pairs) is tuple else pairs
        if type(pairs) is tuple and len(arguments) < len(pairs):
            raise _invalid(f"The arguments of {tool} repeat a key.")
    if not isinstance(arguments, dict | None):
        raise _invalid(f"The arguments of {tool} must be a JSON object.")
    return arguments or {}


def _object_in_text(inner: str | Raw) -> Sliced[Raw | None]:
    """Models often write an object whose schema names no properties as a string of JSON."""
    try:
        text = inner if isinstance(inner, str) else (yield from in_thread(lambda: json.loads(bytes(inner))))
        if not (data := text.strip().encode()):
            return None
        yield from _STRICT_READER.read(data, levels=1)
    except (ValueError, RecursionError, TooManyParts):
        raise _invalid(f"The arguments that {CALL_TOOL} passes on must be a JSON object, not text.") from None
    return Raw(data)


def _invalid(sentence: str) -> BadRequest:
    return BadRequest(sentence, rpc_code=INVALID_PARAMS)
