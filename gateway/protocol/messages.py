"""Reads what policy needs from a request, and refuses one that a server could read differently."""

from __future__ import annotations

import base64
import binascii
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import Raw

from gateway.limits.pacing import Sliced
from gateway.protocol.outer_json import MAX_KEYS, OuterJsonReader, TooManyParts
from policy.failures.denial import Code, Denial

MAX_BATCH = 100
MAX_METHOD_LENGTH = 128

PARSE_ERROR, INVALID_REQUEST, HEADER_MISMATCH = -32700, -32600, -32020

TOOL_CALL = "tools/call"
# The results of these are content, which may be of any size and say anything.
CONTENT_METHODS = frozenset([TOOL_CALL, "resources/read", "prompts/get", "tasks/result"])
# Where the Mcp-Name header's twin is in `params`.
NAMED_BY = {TOOL_CALL: "name", "prompts/get": "name", "resources/read": "uri"}
_ENVELOPE_KEYS = frozenset(["jsonrpc", "id", "method", "params"])
_PARAMS_KEYS = frozenset(["name", "arguments", "uri", "notifications"])
_JSON_TYPES = frozenset(["application/json", "application/json;charset=utf-8", 'application/json;charset="utf-8"'])
_BATCHING_VERSION = "2025-03-26"

Id = str | int | float


class BadRequest(Denial):
    """Carries the status and JSON-RPC code that the protocol prescribes, where it prescribes one."""

    def __init__(self, sentence: str, status: int = 400, rpc_code: int = INVALID_REQUEST) -> None:
        super().__init__(Code.BAD_REQUEST, sentence, reply_status=status)
        self.rpc_code = rpc_code


@dataclass(slots=True)
class Message:
    # Empty for a client's response to the server.
    method: str
    # None unless it awaits an answer.
    id: Id | None
    # The tool, prompt or resource.
    name: str | None = None
    watches_resources: bool = False
    # With its values as text. None until rules need it: see gateway.protocol.params.
    params: Mapping[str, object] | None = None


# Objects stay tuples of pairs, in which a repeated key can still be seen.
_READER = OuterJsonReader(is_strict=True)


def read_messages(body: bytes, headers: dict[str, str]) -> Sliced[tuple[list[Message], bool]]:
    """The POST's messages, and whether they came as a batch. The arguments of a large call are checked, not built."""
    if headers.get("content-type", "").lower().replace(" ", "") not in _JSON_TYPES:
        raise BadRequest("The Content-Type must be application/json, in UTF-8.", 415)
    try:
        parsed = yield from _READER.read(body, levels=2)
    except (ValueError, RecursionError):
        raise BadRequest("The body is not valid JSON in UTF-8, or nests too deeply.", rpc_code=PARSE_ERROR) from None
    except TooManyParts:
        limits = f"{MAX_BATCH} messages, and {MAX_KEYS:,} keys outside their arguments"
        raise Denial(Code.TOO_LARGE, f"A request may hold {limits}.") from None
    if type(parsed) is not list:
        return [_message(parsed)], False
    if headers.get("mcp-protocol-version", _BATCHING_VERSION) != _BATCHING_VERSION:
        raise BadRequest(f"Only MCP {_BATCHING_VERSION} has batches: send one message a request.")
    if not 1 <= len(parsed) <= MAX_BATCH:
        raise BadRequest(f"A batch holds 1 to {MAX_BATCH} messages.")
    messages = [_message(each) for each in parsed]
    requests = {(message.id, message.method) for message in messages if message.id is not None}
    # An answer's id decides whether it is screened, so a list must not pass for a tool's result.
    if len(dict(requests)) < len(requests):
        raise BadRequest("Two requests of the batch have the same id: give each its own.")
    return messages, True


def check_mirrored_headers(messages: list[Message], headers: dict[str, str]) -> None:
    """Policy is decided on the body, but something behind the Gateway may route by these."""
    method, name = headers.get("mcp-method"), headers.get("mcp-name")
    if method is not None and {message.method for message in messages} != {method}:
        raise BadRequest("The Mcp-Method header disagrees with the body.", rpc_code=HEADER_MISMATCH)
    if name is not None and any(each.method in NAMED_BY and each.name != _unwrapped(name) for each in messages):
        raise BadRequest("The Mcp-Name header disagrees with the body.", rpc_code=HEADER_MISMATCH)


def _message(parsed: object) -> Message:
    if type(parsed) is not tuple:
        raise BadRequest("A JSON-RPC message must be an object.")
    envelope = _unambiguous(parsed, _ENVELOPE_KEYS)
    message_id = envelope.get("id")
    if message_id is not None and type(message_id) not in (str, int, float):
        raise BadRequest("A message's id must be a string or a number.")
    if "method" not in envelope:
        return Message("", None)

    method = envelope["method"]
    if type(method) is not str or not (
        0 < len(method) <= MAX_METHOD_LENGTH and method.isascii() and method.isprintable()
    ):
        raise BadRequest(f"A method must be 1 to {MAX_METHOD_LENGTH} characters of printable ASCII.")
    if method != TOOL_CALL and method.strip(" /").lower() == TOOL_CALL:
        raise BadRequest(f"The method must be written {TOOL_CALL}.")
    params = envelope.get("params")
    named = _unambiguous(params, _PARAMS_KEYS) if type(params) is tuple else {}
    name = named.get(NAMED_BY.get(method, ""))
    if method == TOOL_CALL and not (type(name) is str and name.isprintable()):
        raise BadRequest("A tool call needs params.name, as one line of text.")
    wanted = named.get("notifications")
    watches = type(wanted) is tuple and any(key.casefold() == "resourcesubscriptions" and on for key, on in wanted)
    # In a large message this is not opened, and so is taken to ask for the most.
    watches = watches or isinstance(wanted, Raw)
    return Message(method, message_id, name if type(name) is str else None, watches)


def _unambiguous(pairs: tuple[tuple[str, Any], ...], read: frozenset[str]) -> dict[str, Any]:
    """Parsers differ on which repeat of a key counts, and some, such as Go's, ignore its case."""
    found = dict(pairs)
    if len(found) != len(pairs):
        raise BadRequest("The message repeats a key.")
    for key in found.keys() - read:
        if key[:32].partition("\0")[0].casefold() in read:
            raise BadRequest("The message spells a JSON-RPC or MCP key in another case.")
    return found


def _unwrapped(value: str) -> str | None:
    if not (value.startswith("=?base64?") and value.endswith("?=")):
        return value
    try:
        return base64.b64decode(value[9:-2], validate=True).decode()
    except (binascii.Error, UnicodeDecodeError):
        return None
