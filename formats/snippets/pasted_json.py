"""Decodes JSON as people paste it from a README or an editor's settings."""

from __future__ import annotations

from formats import jsonc
from formats.json_files import decode_json

# A Markdown fence, and the invisible spaces that come along from a web page.
_COPIED_ALONG = r"```[\w-]*|[\u00a0\u200b]"


def decode_pasted(text: str) -> object:
    """Allows what JSONC does, a Markdown fence, and members without their braces. Lines keep their numbers."""
    text = jsonc.blank_outside_strings(_COPIED_ALONG, jsonc.blank_comments(text)).rstrip().removesuffix(",")
    return decode_json(jsonc.blank_last_commas(f"{{{text}}}" if text.lstrip().startswith('"') else text))
