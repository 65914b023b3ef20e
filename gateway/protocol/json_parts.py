"""Takes JSON apart and puts it together again, leaving the values as the text that they were."""

from __future__ import annotations

import json
from typing import Any

import msgspec
from msgspec import Raw

from gateway.limits.pacing import Pacer, Sliced
from gateway.protocol import outer_json
from policy.failures.denial import Code, Denial

_READER = outer_json.OuterJsonReader(is_strict=False)
_members = msgspec.json.Decoder(dict[str, Raw]).decode
_encode = msgspec.json.Encoder().encode
# No name, id or token is longer.
_MAX_VALUE_BYTES = 64 * 1024
_LEVELS_WRITTEN = 8

Members = dict[str, Raw]


def members(text: bytes | Raw | None) -> Members:
    """For small text. Empty for anything but an object. Of a repeated key, the last counts."""
    if not text:
        return {}
    try:
        return _members(text)
    except (ValueError, RecursionError):
        work = sliced_members(text)
    while True:
        try:
            next(work)
        except StopIteration as finished:
            found: Members = finished.value
            return found


async def paced_members(text: bytes | Raw | None, pacer: Pacer) -> Members:
    """The same for text of any size."""
    if text is None or len(text) <= outer_json.SMALL_BYTES:
        return members(text)
    return await pacer.run(sliced_members(text))


def sliced_members(text: bytes | Raw) -> Sliced[Members]:
    parts = yield from _parts(text)
    return parts if isinstance(parts, dict) else {}


def sliced_items(text: bytes | Raw) -> Sliced[list[Raw]]:
    """Empty for anything but an array."""
    parts = yield from _parts(text)
    return parts if isinstance(parts, list) else []


def _parts(text: bytes | Raw) -> Sliced[Members | list[Raw] | None]:
    try:
        return (yield from _READER.parts(text))
    except (ValueError, RecursionError):
        return None
    except outer_json.TooManyParts:
        limits = f"{outer_json.MAX_KEYS:,} keys or {outer_json.MAX_ITEMS:,} items"
        raise Denial(Code.TOO_LARGE, f"An outer part of the message holds over {limits}.") from None


def value_of(text: Raw | None) -> Any:
    """For a name, an id or another short value. None if it is absent, too long or unreadable."""
    if text is None or len(text) > _MAX_VALUE_BYTES:
        return None
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        pass
    try:
        return json.loads(str(text, "utf-8", "replace"))
    except (ValueError, RecursionError):
        return None


def is_object(text: Raw | None) -> bool:
    return text is not None and outer_json.first_byte(text) == b"{"


def encode(value: object) -> bytes:
    """JSON text for a value that may hold `Raw` text."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        # A string holds half of a surrogate pair, which only an escape can spell.
        return outer_json.write(value, _LEVELS_WRITTEN)
