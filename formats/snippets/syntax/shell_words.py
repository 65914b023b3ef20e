"""Splits a command line into words, with the quoting of sh, cmd and PowerShell at once. Nothing is run or expanded.

`shlex` knows only sh, and takes quadratic time for a long word.
"""

from __future__ import annotations

import re

from formats.refusal import Refusal

MAX_WORDS = 400

_CONTINUATION = r"[\\^`][ \t]*+\n"
_COMMENT = r"#[^\n]*+\n\s*+"
_PIECE = re.compile(
    # A line that starts with an option goes on, past comments too. So does one whose line break was lost.
    rf"(?P<gap>[ \t]+|{_CONTINUATION}(?:[ \t]*+\n|>>? )?|(?<!\S)[\\^`](?=[ \t])"
    rf"|(?:\n\s*+|(?<!\S){_COMMENT})(?:{_COMMENT})*+(?=--?[A-Za-z]))"
    r"|(?P<end>\n|&&|;(?!\S)|(?<!\S)(?:[|#]|&(?!\S))|\Z)"
    r"|'(?P<single>[^']*+)'"
    r'|"(?P<double>(?:[^"\\`]|""|[\\`].)*+)"'
    r"|\u2018(?P<curly_single>[^\u2019']*+)[\u2019']"
    r'|[“”„](?P<curly_double>[^“”"]*+)[“”"]'
    r"""|(?P<unclosed>['"“”„\u2018])"""
    r"|\\(?P<escaped>[\"'&?= ])"
    # A placeholder or a substitution stays one word, spaces and all.
    r"""|(?P<plain><[^<>\n]*+>|\$\([^()\n]*+\)|[^\s'"“”„\u2018\\^`;&<$]+|.)""",
    re.DOTALL,
)
_IN_DOUBLE_QUOTES = re.compile(rf'{_CONTINUATION}|\\(["\\$])|`(["$])|"(")')
# No shell takes a typographic dash for an option's, but a web page may print one.
_DASH = re.compile(r"^[\u2013\u2014]-?(?=[A-Za-z])")


def command_at(text: str, start: int = 0, stop: int | None = None) -> tuple[list[str], int]:
    """The words of the command that begins at `start`, and the offset at which it ends."""
    words: list[list[str]] = [[]]
    at = start
    while (piece := _PIECE.match(text, at, len(text) if stop is None else stop)) and piece.lastgroup != "end":
        at, kind = piece.end(), piece.lastgroup or ""
        if kind == "unclosed":
            line = text.count("\n", 0, at) + 1
            raise Refusal(f"The command has a quote at line {line} that is never closed.")
        if kind == "double":
            words[-1].append(_IN_DOUBLE_QUOTES.sub(r"\1\2\3", piece[kind]))
        elif kind != "gap":
            words[-1].append(piece[kind])
        elif words[-1]:
            words.append([])
        if len(words) > MAX_WORDS:
            raise Refusal(f"The command has more than {MAX_WORDS} words.")
    return [_DASH.sub("--", "".join(word)) for word in words if word], at
