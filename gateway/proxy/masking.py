"""Masks the credentials in a whole message from a server, a slice at a time."""

from __future__ import annotations

from gateway.limits.pacing import SLICE_BYTES, Sliced, slices_of
from policy.masking import JsonStreamMask, Mask

_SEARCH_BYTES = 512 * 1024


def masked(data: bytes, mask: Mask) -> Sliced[bytes]:
    """The same as `mask.json(data)`."""
    if len(data) <= SLICE_BYTES:
        return mask.json(data)
    for start in range(0, len(data), _SEARCH_BYTES):
        yield None
        if mask.may_match(data[start : start + _SEARCH_BYTES + mask.longest_match]):
            break
    else:
        return data
    stream, pieces = JsonStreamMask(mask), []
    for piece in slices_of(data):
        yield None
        pieces.append(stream.feed(piece))
    return b"".join([*pieces, stream.feed(b"", is_last=True)])
