"""Compiles the regular expression of a `matches`, once, and measures it.

The CEL library would compile it again for each item of each call. Pydantic has the same engine, Rust's, which never
backtracks. CEL's dialect is RE2, so the few things that Rust reads otherwise are rewritten.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from pydantic_core import SchemaError, SchemaValidator, core_schema

from formats.text import quoted_line
from policy.call_rules.conditions.syntax import BadCondition

MAX_SIZE = 1000
# A class that reaches beyond ASCII, such as \p{L}, compiles to as much as this many plain characters.
_UNICODE_CLASS_SIZE = 50

_ESCAPE = r"\\[pPxuU]\{[^}]*\}|\\[pP].|\\."
_PIECE = re.compile(
    rf"(?P<set>\[\^?\]?(?:\[:\^?[a-z]+:\]|{_ESCAPE}|[^\]\\])*+\])|(?P<count>\{{[0-9,\s]+\}})"
    rf"|\\Q(?P<quoted>.*?)(?:\\E|\Z)|\(\?[a-zA-Z-]*:?|{_ESCAPE}|.",
    re.DOTALL,
)
_IN_SET = re.compile(rf"\[:\^?[a-z]+:\]|{_ESCAPE}|--|.", re.DOTALL)
_ASCII_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r "}
_AS_IN_RE2 = {
    **{f"\\{letter}": f"[{members}]" for letter, members in _ASCII_CLASSES.items()},
    **{f"\\{letter.upper()}": f"[^{members}]" for letter, members in _ASCII_CLASSES.items()},
    r"\b": r"(?-u:\b)",
    r"\B": r"(?-u:\B)",
    # To Rust these are the edges of a word, and the start of a count.
    r"\<": "<",
    r"\>": ">",
    "{": r"\{",
}
_AS_IN_RE2_SET = _AS_IN_RE2 | {"[": r"\[", "&": r"\&", "~": r"\~"}


@dataclass(frozen=True, slots=True)
class Regex:
    is_found_in: Callable[[str], bool]
    # Its characters and classes, with counted repeats written out. A search takes at most this many steps a byte.
    size: int


def compile_regex(pattern: str, at: int) -> Regex:
    rewritten, size = _rewrite(pattern, at)
    if size > MAX_SIZE:
        sentence = f"This regular expression is too large: with its repeats written out, it is over {MAX_SIZE:,} long."
        raise BadCondition(sentence, at)
    try:
        validator = SchemaValidator(core_schema.str_schema(pattern=rewritten, regex_engine="rust-regex", strict=True))
    except SchemaError as error:
        cause = quoted_line(str(error).splitlines()[-1].rpartition("rror: ")[2].rstrip("."))
        raise BadCondition(f"This regular expression is not valid: {cause}.", at) from None
    return Regex(validator.isinstance_python, size)


def _rewrite(pattern: str, at: int) -> tuple[str, int]:
    pieces = []
    # For each group that is open, the sizes of what it holds so far.
    groups = [[0]]
    for found in _PIECE.finditer(pattern):
        piece = found[0]
        if piece.startswith("("):
            if "x" in piece:
                raise BadCondition("This regular expression is not valid: CEL has no flag x.", at)
            groups.append([1])
        elif piece == ")" and len(groups) > 1:
            closed = groups.pop()
            groups[-1].append(sum(closed))
        elif (quoted := found["quoted"]) is not None:
            groups[-1] += [1] * len(quoted)
            piece = "".join(f"\\x{{{ord(each):x}}}" for each in quoted)
        elif found["count"]:
            times = max((int(each[:9]) for each in re.findall("[1-9][0-9]*", piece)), default=1)
            groups[-1][-1] *= times
        elif piece in "*+?":
            groups[-1][-1] += 1
        else:
            wide = len(re.findall(r"\\[pP]|-(?:\\[xuU]|[^\0-\x7f])", piece))
            groups[-1].append(1 + wide * _UNICODE_CLASS_SIZE)
        if found["set"]:
            if "--" in _IN_SET.findall(piece):
                # Rust would subtract one part of the class from the other.
                raise BadCondition(r"This regular expression has -- in a class. For a hyphen, write \-.", at)
            piece = "[" + _IN_SET.sub(lambda each: _AS_IN_RE2_SET.get(each[0], each[0]), piece[1:])
        pieces.append(_AS_IN_RE2.get(piece, piece))
    return "".join(pieces), sum(map(sum, groups))
