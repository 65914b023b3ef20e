"""Passes on the usual result of a tool in one step: it holds no URI, and nothing that a client's revision lacks."""

from __future__ import annotations

from typing import Literal

import msgspec
from msgspec import Raw

from gateway.one_url.request import Request
from gateway.one_url.servers.results import HUB_META
from gateway.one_url.uris_in_results import PlainBlock
from gateway.one_url.wire import versions
from gateway.protocol.json_parts import encode, is_object

# A larger one takes the paced way.
_MAX_BYTES = 128 * 1024


class _Meta(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    server: Raw = msgspec.field(default=Raw(), name=versions.SERVER_INFO_KEY)


class _Result(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, rename="camel", gc=False):
    content: list[PlainBlock]
    is_error: Raw = Raw()
    structured_content: Raw = Raw()
    result_type: Literal["complete"] | None = None
    meta: _Meta | None = msgspec.field(default=None, name="_meta")


_read = msgspec.json.Decoder(_Result).decode
_HUB_META = msgspec.json.decode(HUB_META, type=_Meta)


def plain_answer(request: Request, given: Raw | None) -> bytes | None:
    """The whole message for the client, or None if the result is not of that kind."""
    if given is None or len(given) > _MAX_BYTES or request.client.version < versions.FIRST_WITH_AUDIO:
        return None
    try:
        result = _read(given)
    except (ValueError, RecursionError):
        return None
    if result.structured_content and not (result.content and is_object(result.structured_content)):
        return None
    result.result_type, result.meta = ("complete", _HUB_META) if request.client.is_modern else (None, None)
    return encode({"jsonrpc": "2.0", "id": request.id, "result": result})
