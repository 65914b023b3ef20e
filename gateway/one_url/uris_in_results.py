"""Encodes a message for a client, and searches only those members of its result that can hold a resource's URI."""

from __future__ import annotations

import msgspec
from msgspec import Raw

from gateway.limits.pacing import Sliced
from gateway.one_url.uris_in_messages import RESULT, with_one_url_uris
from gateway.protocol.json_parts import encode

# Reading content makes an object for each block, which bounds how much is read at once.
_MAX_PLAIN_BYTES = 1024 * 1024


class PlainBlock(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, rename="camel", gc=False):
    """Text, an image or audio. None of these keys leads to a URI, and a block with any other is not plain."""

    type: Raw
    text: Raw = Raw()
    data: Raw = Raw()
    mime_type: Raw = Raw()
    annotations: Raw = Raw()


_read_plain_content = msgspec.json.Decoder(list[PlainBlock]).decode


def encoded_with_one_url_uris(qualifier: str, message: dict[str, object]) -> Sliced[bytes]:
    if not isinstance(given := message.get("result"), dict):
        return (yield from with_one_url_uris(qualifier, encode(message)))
    result = dict(given)
    for key, value in given.items():
        if (place := RESULT.get(key[:32].casefold())) and not (key == "content" and _is_plain(value)):
            result[key] = Raw((yield from with_one_url_uris(qualifier, encode(value), place)))
            yield None
    return encode(message | {"result": result})


def _is_plain(content: object) -> bool:
    """Most content is, and this takes a fifth of the time that searching it does."""
    if not isinstance(content, Raw) or len(content) > _MAX_PLAIN_BYTES:
        return False
    try:
        _read_plain_content(content)
    except (ValueError, RecursionError):
        return False
    return True
