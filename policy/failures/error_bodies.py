"""What a server said in the body of a failing reply, as one short line with no credential in it."""

from __future__ import annotations

import html
import json
import re
from collections.abc import AsyncIterable
from contextlib import suppress

from formats.text import quoted_line
from policy.masking import Mask

MAX_BYTES = 64 * 1024
MAX_WORDS_LENGTH = 600
# The keys under which JSON-RPC, OAuth, RFC 9457 and most web frameworks put an explanation, best first.
_EXPLAINING_KEYS = ("error_description", "message", "detail", "error", "title")
_MARKUP = re.compile(r"<(head|script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE)


async def read_start(chunks: AsyncIterable[bytes]) -> bytes:
    """Enough of a body for `explanation`."""
    body = b""
    async for chunk in chunks:
        if len(body := body + chunk) > MAX_BYTES:
            break
    return body


def explanation(body: bytes, mask: Mask) -> str:
    """Masked before it is cut short, so that no half of a credential is left."""
    text = mask.plain(body[: MAX_BYTES * 2])[:MAX_BYTES].decode(errors="replace").strip()
    if len(body) > MAX_BYTES:
        # Reading stopped in the last word, which may be the start of a credential.
        text = text.rpartition(" ")[0] or text[:MAX_WORDS_LENGTH]
    if text.startswith("<"):
        text = html.unescape(_MARKUP.sub(" ", text))
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text)
        # One word, such as "forbidden", is a code, and the reason then stands under a key that we don't know.
        words = _explaining_text(parsed)
        is_sentence = " " in words or not words.isascii()
        text = words if is_sentence or not parsed else text
    return quoted_line(mask.text(" ".join(text.split())), MAX_WORDS_LENGTH)


def saying(words: str) -> str:
    """The end of a sentence about the server."""
    return f', saying "{words}".' if words else "."


def _explaining_text(value: object) -> str:
    if isinstance(value, dict):
        return next(filter(None, (_explaining_text(value.get(key)) for key in _EXPLAINING_KEYS)), "")
    return value if isinstance(value, str) else ""
