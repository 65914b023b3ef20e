"""The fields at the top of a skill, command or agent.

Each is read by itself: many real files are not valid YAML as a whole, and the harnesses load them all the same.
"""

from __future__ import annotations

import re
from contextlib import suppress

import yaml

from formats.json_values import line_of

MAX_FIELD_BYTES = 4096
_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?\s*---[ \t]*\r?\n(.*?)^---", re.DOTALL | re.MULTILINE)


def field_of(markdown: bytes, name: str) -> str:
    front = _FRONT_MATTER.match(re.sub(rb"\r\n?", b"\n", markdown))
    found = front and _field(name).search(front[1])
    if not found:
        return ""
    text = found[1][:MAX_FIELD_BYTES].decode(errors="replace")
    if text.lstrip().startswith(("'", '"', "|", ">")):
        with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
            # BaseLoader builds nothing but strings, lists and dicts.
            return line_of(yaml.load(f"value: {text}", yaml.BaseLoader)["value"])  # noqa: S506
    return line_of(text)


def body_of(markdown: bytes) -> bytes:
    front = _FRONT_MATTER.match(markdown)
    return markdown[front.end() :].partition(b"\n")[2].lstrip(b"\r\n") if front else markdown


def front_matter_of(markdown: bytes) -> bytes:
    front = _FRONT_MATTER.match(markdown)
    return front[1] if front else b""


def field_lines(document: bytes, name: str) -> bytes:
    """What `without_field` takes out."""
    return b"".join(found[1] for found in _field(name).finditer(document))


def without_field(document: bytes, name: str) -> bytes:
    return _field(name).sub(b"", document)


def without_front_field(markdown: bytes, name: str) -> bytes:
    front = _FRONT_MATTER.match(markdown)
    return markdown[: front.start(1)] + without_field(front[1], name) + markdown[front.end(1) :] if front else markdown


def _field(name: str) -> re.Pattern[bytes]:
    """A top-level key, with the lines that belong to it: indented, empty, comments and list items."""
    return re.compile(rb"""^["']?%s["']?[ \t]*:(.*(?:\n(?:[ \t\r#-].*|(?=\n)))*\n?)""" % name.encode(), re.MULTILINE)
