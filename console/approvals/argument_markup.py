"""Marks up a call's arguments, as HTML in which nothing is cut and no character or type can hide."""

from __future__ import annotations

import json
import re
import unicodedata
from dataclasses import dataclass, field

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from console.common.diffs import is_invisible, revealed
from formats.text import counted

# Past any of these a phone could not lay the page out, so the arguments are shown as JSON text.
MAX_VALUES = 5_000
MAX_MARKS = 20_000
MAX_DEPTH = 12

_MAX_WORDS_NAMED = 5
_LONG_TEXT = 200
_WORD = re.compile(r"[^\W\d_]+")
_LATIN, _GREEK_OR_CYRILLIC = re.compile("[A-Za-z]"), re.compile("[\u0370-\u052f]")
# Spaces at either end of a line are as hard to see as any invisible character.
_EDGE_SPACES = re.compile(r"(\A +|(?<! ) +(?=\n|\Z))")
_LINE_BREAK = '<span class="line-break"></span>\n'


@dataclass(frozen=True)
class ShownArguments:
    html: SafeString
    warnings: list[str]


class _Number(str):
    """A number as it was written, which a float might round."""


class _TooLarge(Exception):
    pass


def shown_arguments(text: str) -> ShownArguments:
    """`text` is a JSON object."""
    markup = _Markup()
    try:
        arguments = json.loads(text, parse_int=_Number, parse_float=_Number, parse_constant=_Number)
        html = markup.members(arguments, 0) if arguments else SafeString('<p class="muted">It has no arguments.</p>')
    except (_TooLarge, RecursionError):
        escaped = re.sub(r"[^ -~]+", lambda found: json.dumps(found[0])[1:-1], text)
        warning = "These are too many or too deep to lay out. This is all their JSON, with unusual characters escaped."
        return ShownArguments(format_html('<pre class="value">{}</pre>', escaped), [warning])
    return ShownArguments(html, markup.warnings())


def shown_name(name: str) -> SafeString:
    """A tool's name. The server or the agent chose it, so it is no more to be trusted than an argument."""
    return _Markup().text(name)


def name_warnings(name: str) -> list[str]:
    odd = dict.fromkeys(each for each in name if not " " < each <= "~")
    return [f"The tool's name has unusual characters: {_code_points(''.join(odd))}."] if odd else []


@dataclass
class _Markup:
    values: int = 0
    marks: int = 0
    hides_text: bool = False
    mixed_words: dict[str, None] = field(default_factory=dict)

    def warnings(self) -> list[str]:
        found = ["Some characters draw nothing, or only look like a space. Each is marked."] if self.hides_text else []
        for word in list(self.mixed_words)[:_MAX_WORDS_NAMED]:
            look_alikes = _code_points("".join(dict.fromkeys(_GREEK_OR_CYRILLIC.findall(word))))
            found.append(f"“{word[:40]}” mixes Latin letters with others that may look the same: {look_alikes}.")
        if len(self.mixed_words) > _MAX_WORDS_NAMED:
            found.append(f"So do {counted(len(self.mixed_words) - _MAX_WORDS_NAMED, 'more word')}.")
        return found

    def members(self, value: dict[str, object] | list[object], depth: int) -> SafeString:
        self.values += len(value)
        if self.values > MAX_VALUES or depth > MAX_DEPTH:
            raise _TooLarge
        if isinstance(value, dict):
            labelled = [(self._key(key), inner) for key, inner in value.items()]
        else:
            labelled = [(format_html('<span class="muted">{}.</span>', n), inner) for n, inner in enumerate(value, 1)]
        rows = ((label, _kind(inner), self._value(inner, depth)) for label, inner in labelled)
        row = '<dt>{} <span class="kind">{}</span></dt><dd>{}</dd>'
        return format_html('<dl class="arguments">{}</dl>', format_html_join("", row, rows))

    def text(self, text: str) -> SafeString:
        invisible = [each for each in set(text) if is_invisible(each)]
        self.hides_text |= bool(set(invisible) - {"\t", "\r"})
        self.marks += text.count("\n") + len(text) - len(text.translate(dict.fromkeys(map(ord, invisible))))
        if self.marks > MAX_MARKS:
            raise _TooLarge
        if _GREEK_OR_CYRILLIC.search(text):
            words = _WORD.findall(text)
            self.mixed_words |= dict.fromkeys(w for w in words if _LATIN.search(w) and _GREEK_OR_CYRILLIC.search(w))
        parts = (
            f'<span class="spaces">{part}</span>' if index % 2 else revealed(part).replace("\n", _LINE_BREAK)
            for index, part in enumerate(_EDGE_SPACES.split(text))
        )
        return SafeString("".join(parts))

    def _key(self, key: str) -> SafeString:
        return format_html('<code class="key">{}</code>', self.text(key)) if key else SafeString("<i>no name</i>")

    def _value(self, value: object, depth: int) -> SafeString:
        if isinstance(value, dict | list) and value:
            return self.members(value, depth + 1)
        if isinstance(value, str) and not isinstance(value, _Number):
            return format_html('<code class="value text">{}</code>', self.text(value))
        literal = value if isinstance(value, _Number) else json.dumps(value)
        return format_html('<code class="value literal">{}</code>', literal)


def _kind(value: object) -> str:
    match value:
        case _Number():
            return "number"
        case str() if "\n" in value:
            return "text, " + counted(value.count("\n") + 1, "line")
        case str():
            return f"text, {counted(len(value), 'character')}" if len(value) > _LONG_TEXT or not value else "text"
        case bool():
            return "boolean"
        case list():
            return f"list of {len(value):,}"
        case dict():
            return "object"
    return "null"


def _code_points(characters: str) -> str:
    named = [f"U+{ord(each):04X} {unicodedata.name(each, '')}".strip() for each in characters[:_MAX_WORDS_NAMED]]
    return ", ".join(named) + (" and more" if len(characters) > _MAX_WORDS_NAMED else "")
