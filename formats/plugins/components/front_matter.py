"""Reads and removes fields of the YAML front matter of a skill, command or agent.

Each field is read by itself: many real files are not valid YAML as a whole, and the harnesses load them all the same.
"""

from __future__ import annotations

import re
from contextlib import suppress

import yaml

from formats.json_values import line_of

MAX_FIELD_BYTES = 4096
_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?\s*---[ \t]*\r?\n(.*?)^---", re.DOTALL | re.MULTILINE)
# Narrower than YAML's rule, by which the "#12" of "Fixes #12" would be a comment too.
_COMMENT = re.compile(r"[ \t]#(?!\S).*|\n[ \t]*#.*")


def field_of(markdown: bytes, name: str) -> str:
    """The field's value as one line, or an empty string."""
    found = _field(name).search(front_matter_of(markdown))
    text = found[1][:MAX_FIELD_BYTES].decode(errors="replace") if found else ""
    if text.lstrip().startswith(("'", '"', "|", ">")):
        with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
            # BaseLoader builds nothing but strings, lists and dicts.
            return line_of(yaml.load(f"value: {text}", yaml.BaseLoader)["value"])  # noqa: S506
    return line_of(_COMMENT.sub("", text))


def body_of(markdown: bytes) -> bytes:
    """The Markdown after the front matter."""
    front = _FRONT_MATTER.match(text := _lone_cr_as_lf(markdown))
    return text[front.end() :].partition(b"\n")[2].lstrip(b"\r\n") if front else markdown


def front_matter_of(markdown: bytes) -> bytes:
    front = _FRONT_MATTER.match(_lone_cr_as_lf(markdown))
    return front[1] if front else b""


def field_lines(document: bytes, name: str) -> bytes:
    """The value of a top-level field of a YAML document, as written."""
    return b"".join(found[1] for found in _field(name).finditer(_lone_cr_as_lf(document)))


def without_field(document: bytes, name: str) -> bytes:
    """A YAML document without a top-level field. A document that lacks the field is returned unchanged."""
    rest, removed = _field(name).subn(b"", _lone_cr_as_lf(document))
    return rest if removed else document


def without_front_field(markdown: bytes, name: str) -> bytes:
    if not (front := _FRONT_MATTER.match(_lone_cr_as_lf(markdown))):
        return markdown
    start, end = front.span(1)
    return markdown[:start] + without_field(markdown[start:end], name) + markdown[end:]


def _lone_cr_as_lf(text: bytes) -> bytes:
    """YAML ends a line at a lone CR too, and Python's patterns don't. Every byte keeps its offset."""
    return re.sub(rb"\r(?!\n)", b"\n", text)


def _field(name: str) -> re.Pattern[bytes]:
    """Matches a top-level key, with the lines that belong to it: indented, empty, comments and list items."""
    return re.compile(rb"""^["']?%s["']?[ \t]*:(.*(?:\n(?:[ \t\r#-].*|(?=\n)))*\n?)""" % name.encode(), re.MULTILINE)
