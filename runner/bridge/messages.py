"""JSON-RPC messages. Only their envelopes are parsed: parameters and results pass through as they were written."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INTERNAL_ERROR = -32700, -32600, -32601, -32603
HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION = -32020, -32021, -32022
# MCP has no code for a cancelled request. This is the Language Server Protocol's.
REQUEST_CANCELLED = -32800

CANCELLED, PROGRESS = "notifications/cancelled", "notifications/progress"
DISCOVER, LISTEN = "server/discover", "subscriptions/listen"
MODERN_VERSION = "2026-07-28"
META_PREFIX = "io.modelcontextprotocol/"

# Taken apart, a value costs some 200 bytes and a microsecond, in which the runner serves nobody else.
MAX_VALUES = 100_000
# The id of an answer, where the SDKs write it: before the result, or after it.
_ID_FIRST = re.compile(rb'\{(?:"jsonrpc": ?"2.0", ?)?"id": ?(\d{1,20}), ?(?:"jsonrpc": ?"2.0", ?)?"(?:result|error)"')
_ID_LAST = re.compile(rb'"id": ?(\d{1,20})\}\s*$')

Json = bytes | Raw
_ABSENT, _NULL = Raw(), Raw(b"null")
encode = msgspec.json.encode


class Message(msgspec.Struct, gc=False):
    """A member that is absent is empty."""

    jsonrpc: str = ""
    id: Raw = _ABSENT
    method: str | None = None
    params: Raw = _ABSENT
    result: Raw = _ABSENT
    error: Raw = _ABSENT

    @property
    def is_request(self) -> bool:
        return bool(self.method and self.id and self.id != _NULL)

    @property
    def is_error(self) -> bool:
        return bool(self.error and self.error != _NULL)

    @property
    def error_code(self) -> object:
        return value_at(self.error, "code")


_decode = msgspec.json.Decoder(Message | list[Message]).decode
_decode_members = msgspec.json.Decoder(dict[str, Raw]).decode


def read(text: bytes) -> Message | list[Message] | None:
    """A message or a batch, or None if the text is neither."""
    if text.lstrip().startswith(b"[") and has_too_many_values(text):
        return None
    try:
        parsed: Message | list[Message] = _decode(text)
    except (msgspec.ValidationError, RecursionError):
        return None
    except ValueError:
        return None if has_too_many_values(text) else _read_leniently(text)
    return parsed


def has_too_many_values(text: bytes) -> bool:
    """An upper bound, since it also counts the marks inside strings."""
    return len(text) > MAX_VALUES and sum(map(text.count, b",[{")) > MAX_VALUES


def id_of_unreadable(text: bytes) -> bytes:
    """Empty unless the text looks like an answer."""
    is_result_first = text.startswith((b'{"result"', b'{"error"'))
    found = _ID_LAST.search(text[-64:]) if is_result_first else _ID_FIRST.match(text)
    return found[1] if found else b""


def _read_leniently(text: bytes) -> Message | None:
    """Real servers write NaN, half of a surrogate pair and broken UTF-8. Their callers must still get an answer."""
    try:
        parsed = json.loads(text.decode(errors="replace"), parse_constant=lambda _: None)
        parts = {
            name: Raw(json.dumps(parsed[name]).encode())
            for name in ("id", "params", "result", "error")
            if name in parsed
        }
        method = parsed.get("method")
        return Message(str(parsed["jsonrpc"]), method=method and str(method).encode(errors="replace").decode(), **parts)
    except (ValueError, RecursionError, TypeError, KeyError, AttributeError):
        return None


def members(text: Json) -> dict[str, Raw]:
    """Empty unless the text is an object."""
    try:
        return _decode_members(text)
    except (ValueError, RecursionError):
        return {}


def raw_at(text: Json, *path: str) -> bytes:
    """Empty if there is no such member."""
    try:
        for name in path:
            text = _member_reader(name)(text).member if text else text
    except (ValueError, RecursionError):
        return b""
    return bytes(text)


@cache
def _member_reader(name: str) -> Callable[[Json], Any]:
    """It skips an object's other members, however many there are."""
    only_member = msgspec.defstruct("OneMember", [("member", Raw, _ABSENT)], rename={"member": name})
    return msgspec.json.Decoder(only_member).decode


def value_at(text: Json, *path: str) -> Any:
    try:
        return None if has_too_many_values(found := raw_at(text, *path)) else json.loads(found)
    except (ValueError, RecursionError):
        return None


def canonical(text: Json) -> bytes:
    """One spelling of an id or a token, which the other side may have escaped in its own way."""
    return json.dumps(value_at(text)).encode()


def replaced(text: Json, value: Json, *path: str) -> Raw:
    """The object, with `value` as the member at `path`."""
    if not path:
        return Raw(value)
    found = members(text)
    found[path[0]] = replaced(found.get(path[0], _ABSENT), value, *path[1:])
    return Raw(encode(found))


def request(request_id: Json, method: str | None, params: Json = b"") -> bytes:
    """With an empty id, a notification."""
    return b'{"jsonrpc":"2.0"%b%b,"method":%b%b%b}' % (
        b',"id":' if request_id else b"",
        request_id,
        encode(method),
        b',"params":' if params else b"",
        params,
    )


def result(request_id: Json, value: Json) -> bytes:
    return b'{"jsonrpc":"2.0","id":%b,"result":%b}' % (request_id, value)


def error(request_id: Json, code: int, sentence: str) -> bytes:
    return _error(request_id or b"null", encode({"code": code, "message": sentence}))


def answer(request_id: Json, original: Message) -> bytes:
    """The same answer, under another id."""
    return _error(request_id, original.error) if original.is_error else result(request_id, original.result or b"null")


def _error(request_id: Json, value: Json) -> bytes:
    return b'{"jsonrpc":"2.0","id":%b,"error":%b}' % (request_id, value)


def one_line(text: bytes) -> bytes:
    """The same JSON with nothing that a reader of lines could split it at. Node's also splits at U+2028 and U+2029."""
    text = text.replace(b"\n", b" ").replace(b"\r", b" ")
    return text if text.isascii() else text.replace(b"\xe2\x80\xa8", rb"\u2028").replace(b"\xe2\x80\xa9", rb"\u2029")


class BadMessage(Exception):
    """A client's request that goes no further."""

    def __init__(
        self, sentence: str, request_id: Json = b"", *, status: int = 400, code: int = INVALID_REQUEST
    ) -> None:
        super().__init__(sentence)
        self.status, self.body = status, error(request_id, code, sentence)
