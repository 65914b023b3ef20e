"""A tool's result as the labelled texts that "Try a tool" shows."""

from __future__ import annotations

import mcp_types as types

from console.installations.tool_argument_fields import as_json, encodable
from formats.text import quoted_line

MAX_SHOWN = 100_000


def result_parts(result: types.CallToolResult) -> list[tuple[str, str]]:
    """Each part's label and text. Nothing from a server is rendered, or loaded."""
    parts = [_part(each) for each in result.content]
    if result.structured_content is not None:
        parts.append(("Structured content", as_json(result.structured_content)))
    shown: list[tuple[str, str]] = []
    room = MAX_SHOWN
    for label, text in parts:
        if len(text) >= room:
            return [*shown, (f"{label}, cut short: this page shows {MAX_SHOWN:,} characters", encodable(text[:room]))]
        shown.append((label, encodable(text)))
        # So that countless empty parts run out of room too.
        room = max(0, room - max(len(text), 1000))
    return shown


def _part(block: types.ContentBlock) -> tuple[str, str]:
    match block:
        case types.TextContent():
            return "Text", block.text
        case types.ImageContent() | types.AudioContent():
            return block.type.capitalize(), f"{block.mime_type}, {len(block.data) * 3 // 4:,} bytes, not shown"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"Resource {quoted_line(str(resource.uri))}", resource.text
        case types.EmbeddedResource():
            return "Resource", f"{block.resource.uri}, not text"
    return "Link to a resource", str(block.uri)
