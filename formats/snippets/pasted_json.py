"""JSON as people paste it from a README or an editor's settings."""

from __future__ import annotations

import re

from formats.json_files import decode_json

# Strings are matched only to be stepped over. An unclosed one, or comment, runs to the end, so the scan is linear.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_NOT_JSON = re.compile(rf"({_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|```[\w-]*|[\ufeff\u00a0\u200b]")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+(?:[}}\]]|\Z))")


def decode_pasted(text: str) -> object:
    """Allows comments, last commas, a Markdown fence, and members without their braces. Lines keep their numbers."""
    for pattern in (_NOT_JSON, _LAST_COMMA):
        text = pattern.sub(lambda found: found[1] or re.sub("[^\n]", " ", found[0]), text)
    return decode_json(f"{{{text}}}" if text.lstrip().startswith('"') else text)
