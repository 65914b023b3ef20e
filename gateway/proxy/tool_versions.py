"""Works out the version of each tool in a list that passes through, remembering those that it has met."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import Raw

from gateway.limits.pacing import Sliced, in_thread
from gateway.protocol.outer_json import SMALL_BYTES
from installations.tools.versions import ToolVersion
from policy.failures.denial import Code, Denial
from policy.masking import MASK, Mask

MAX_DEFINITION_BYTES = 1024 * 1024
_MAX_REMEMBERED = 50_000

# By the hash of a tool's text as the server spelled it. The versions have no `definition`.
_remembered: dict[bytes, ToolVersion] = {}


def remembered_version(tool: object) -> ToolVersion | None:
    """Only good for comparing with the pins, as it lacks the definition."""
    return _remembered.get(hashlib.sha256(tool).digest()) if isinstance(tool, Raw) else None


def tool_version(tool: object, mask: Mask) -> Sliced[tuple[ToolVersion | None, object]]:
    """The tool's version, and the tool in a form that every client reads as that version."""
    if not isinstance(tool, Raw):
        return ToolVersion.of_tool(tool, mask), tool
    version, shown = yield from _parsed_version(tool, partial(ToolVersion.of_tool, mask=mask))
    # What masking changed depends on the account, so it is not remembered.
    if version and shown is tool and MASK.decode() not in version.definition:
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        _remembered[hashlib.sha256(tool).digest()] = replace(version, definition="")
    return version, shown


def instructions_version(instructions: object, mask: Mask) -> Sliced[tuple[ToolVersion | None, object]]:
    """The same for a server's instructions."""
    text = instructions if isinstance(instructions, Raw) else Raw(json.dumps(instructions))
    return (yield from _parsed_version(text, partial(ToolVersion.of_instructions, mask=mask)))


def _parsed_version(
    text: Raw, version_of: Callable[[Any], ToolVersion | None]
) -> Sliced[tuple[ToolVersion | None, Raw]]:
    if len(text) > MAX_DEFINITION_BYTES:
        limit = MAX_DEFINITION_BYTES // 2**20
        raise Denial(Code.TOO_LARGE, f"The server sent a tool's definition or instructions of over {limit} MiB.")

    def parse() -> tuple[ToolVersion | None, Raw]:
        repeats_a_key = False

        def as_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            nonlocal repeats_a_key
            found = dict(pairs)
            repeats_a_key = repeats_a_key or len(found) < len(pairs)
            return found

        value = json.loads(str(text, "utf-8", "replace"), object_pairs_hook=as_dict)
        # A client may read the other repeat of a key than the one that was hashed.
        return version_of(value), Raw(json.dumps(value)) if repeats_a_key else text

    # Putting a large schema in order can't be sliced.
    return parse() if len(text) <= SMALL_BYTES else (yield from in_thread(parse))
