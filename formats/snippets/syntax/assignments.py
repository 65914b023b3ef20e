"""Reads the variables that are set for a command, on its line or just above it, in sh, cmd or PowerShell."""

from __future__ import annotations

import re

from formats.snippets.syntax.shell_words import command_at

# Where an assignment may start. It takes only the name, so that a document in the value can still be found.
ASSIGNED_NAME = r"""(?<![^\s$>%:;`\u276f])[A-Za-z_]\w{0,127}+(?==| = ["'])"""
_ASSIGNMENT = re.compile(
    r"""(?:(?:export|set|env) ++|\$env:)?(?P<name>[A-Za-z_]\w{0,127}+)(?:=| = (?=["']))"""
    r"""(?P<value>(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|<[^<>\n]*+>|\$\([^()\n]*+\)|\\[\S ]|[^\s"';])*+)"""
    r"(?:[ \t]*+(?:;|&&|[\\^`]?[ \t]*+(?:#[^\n]*+)?\n)\s*+(?:\$ )?|[ \t]*+)"
)


def assignments_at(text: str, start: int) -> tuple[dict[str, str], int]:
    """The values as written, by name, and the offset of what follows the last."""
    written = {}
    while found := _ASSIGNMENT.match(text, start):
        written[found["name"]], start = found["value"], found.end()
    return written, start


def unquoted(written: dict[str, str]) -> dict[str, str]:
    # The = keeps an empty value a word, and one that starts with # no comment.
    return {name: command_at(f"={value}")[0][0][1:] for name, value in written.items()}
