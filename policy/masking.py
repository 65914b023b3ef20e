"""Hides a released secret that a server echoes. It stops accidents: a hostile server can always re-encode."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

# Anything shorter could be an ordinary word of the reply.
MIN_LENGTH = 12
MASK = b"[masked]"
_LONGEST_SPELLING = len(r"\\\\u0000")


class Mask:
    __slots__ = ("_patterns", "_reach")

    def __init__(self, secrets: Iterable[str]) -> None:
        # Longest first, in case one holds another.
        long_enough = sorted({secret for secret in secrets if len(secret) >= MIN_LENGTH}, key=len, reverse=True)
        self._patterns = tuple(map(_pattern, long_enough))
        self._reach = max(map(len, long_enough), default=0) * _LONGEST_SPELLING

    def __call__(self, data: bytes) -> bytes:
        for pattern in self._patterns:
            data = pattern.sub(MASK, data)
        return data

    def text(self, text: str) -> str:
        return self(text.encode(errors="replace")).decode()

    def split(self, data: bytes) -> tuple[bytes, bytes]:
        """For a body that goes on: what can be sent now, and an end to put before the next chunk."""
        data = self(data)
        # A secret holds no line break, so a finished line is never held back.
        cut = max(len(data) - self._reach, data.rfind(b"\n") + 1, data.rfind(b"\r") + 1)
        return data[:cut], data[cut:]


@lru_cache(maxsize=4096)
def _pattern(secret: str) -> re.Pattern[bytes]:
    return re.compile("".join(map(_spellings, secret)).encode())


def _spellings(character: str) -> str:
    """As it is, percent-encoded, or escaped for JSON, which a tool's text often holds inside JSON."""
    if character.isalnum():
        return character
    code = f"{ord(character):02x}"
    return rf"(?:\\{{0,3}}{re.escape(character)}|\\{{1,4}}u00(?i:{code})|%(?i:{code}))"
