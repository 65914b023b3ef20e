"""Globs over secret references and tool names. Only `*` is special, and it matches any characters."""

from __future__ import annotations

from collections.abc import Iterable

from core.refusal import Refusal
from core.text import is_one_line, quoted_line

MAX_PATTERNS = 1000
MAX_PATTERN_LENGTH = 400


def matches(pattern: str, text: str) -> bool:
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    if not text.startswith(first):
        return False
    # Taking the earliest match of each piece never needs backtracking.
    position = len(first)
    for piece in middle:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text.endswith(last, position)


def first_match(patterns: Iterable[str], text: str) -> str | None:
    return next((pattern for pattern in patterns if matches(pattern, text)), None)


def clean_patterns(patterns: Iterable[str], field: str) -> list[str]:
    cleaned = list(dict.fromkeys(filter(None, map(str.strip, patterns))))
    if len(cleaned) > MAX_PATTERNS:
        raise Refusal(f"{field} may hold at most {MAX_PATTERNS} entries.", field=field)
    if any(len(pattern) > MAX_PATTERN_LENGTH or not is_one_line(pattern) for pattern in cleaned):
        raise Refusal(
            f"Each entry of {field} must be one line of at most {MAX_PATTERN_LENGTH} characters.", field=field
        )
    return cleaned


def clean_release(patterns: Iterable[str], field: str = "release") -> list[str]:
    cleaned = clean_patterns(patterns, field)
    for pattern in cleaned:
        start, star, _ = pattern.partition("*")
        if not any(start.startswith(kind) or (star and kind.startswith(start)) for kind in ("server:", "secret:")):
            example = "server:@acme/linear-mcp#apiKey or server:*"
            raise Refusal(f"{quoted_line(pattern)} can match no secret: write a pattern like {example}.", field=field)
    return cleaned


def server_secret(server_id: str, key: str) -> str:
    """The reference that release rules match. An OAuth account's key is `oauth`."""
    return f"server:{server_id}#{key}"


def workspace_secret(workspace: str, name: str) -> str:
    return f"secret:{workspace}/{name}"
