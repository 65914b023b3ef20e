"""Reads a call's arguments for a condition or a person, and refuses those that a server could read differently."""

from __future__ import annotations

import json
from typing import Any

MAX_ARGUMENT_BYTES = 1024 * 1024


class Unjudgeable(Exception):
    """Why a condition or a person can't judge a call, as a clause for the agent. It quotes keys, and never values."""


def read_arguments(text: bytes) -> dict[str, Any]:
    """`text` is the JSON of `params.arguments`, and empty if there was none."""
    if len(text) > MAX_ARGUMENT_BYTES:
        raise Unjudgeable(f"its arguments are over {MAX_ARGUMENT_BYTES // 2**20} MiB")
    try:
        arguments = json.loads(text or b"null", object_pairs_hook=_unambiguous)
    except (ValueError, RecursionError):
        raise Unjudgeable("its arguments are not JSON that the Hub can read") from None
    if not isinstance(arguments, dict | None):
        raise Unjudgeable("its arguments are not a JSON object")
    return arguments or {}


def canonical_arguments(text: bytes) -> str:
    """The same text for arguments that differ only in spacing, escapes and the order of keys."""
    return json.dumps(read_arguments(text), sort_keys=True, separators=(",", ":"))


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len({key.casefold() for key, _ in pairs}) < len(pairs):
        raise Unjudgeable("its arguments repeat a key, or have two that differ only in case")
    return dict(pairs)
