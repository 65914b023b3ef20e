"""Parses a condition into a tree with positions. The CEL library runs conditions, but does not show its own tree."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from formats.text import quoted_line

MAX_LENGTH = 2000
# The library's parser and interpreter recurse, and a stack overflow there would end the process.
MAX_DEPTH = 24

_TOKEN = re.compile(
    r"""(?P<space>[ \t\r\n\f]+|//[^\n]*)
    |(?P<text>[bB]?(?:[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"\r\n]*"|'[^'\r\n]*')
        |"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^\\"\r\n])*"|'(?:\\.|[^\\'\r\n])*'))
    |(?P<number>0x[0-9a-fA-F]+[uU]?|\d*\.\d+(?:[eE][+-]?\d+)?|\d+(?:[eE][+-]?\d+|[uU])?)
    |(?P<sign>[=!<>]=|&&|\|\||in\b|[-+*/%<>!?:.,()\[\]{}])
    |(?P<name>[A-Za-z_]\w*)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")
_LOOSEST_FIRST = (("||",), ("&&",), COMPARISONS, ("+", "-"), ("*", "/", "%"))
_HINTS = {
    "=": "To compare, write ==.",
    **dict.fromkeys(("and", "AND", "&"), "Write &&."),
    **dict.fromkeys(("or", "OR", "|"), "Write ||."),
    **dict.fromkeys(("not", "NOT"), "Write !(...)."),
    **dict.fromkeys("\"'", "The string that it opens is not closed."),
    **dict.fromkeys("`\u2018\u2019\u201c\u201d", "Write straight quotes."),
}

Kind = Literal["text", "number", "name", "field", "index", "function", "method", "operator", "list", "map"]


class BadCondition(Exception):
    """Why a condition is refused. `at` counts characters from its start."""

    def __init__(self, sentence: str, at: int) -> None:
        super().__init__(sentence)
        self.at = at

    def with_position(self, source: str) -> str:
        lines = source[: self.at].split("\n")
        return f"Line {len(lines)}, column {len(lines[-1]) + 1}: {self}"


@dataclass(slots=True, eq=False)
class Node:
    kind: Kind
    # A literal as it was written, a name, or an operator.
    text: str
    at: int
    # A field's, an index's or a method's first part is what it is taken from.
    parts: tuple[Node, ...] = ()
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        self.depth = 1 + max((part.depth for part in self.parts), default=0)
        _refuse_depth(self.depth, self.at)

    def walk(self) -> Iterator[Node]:
        yield self
        for part in self.parts:
            yield from part.walk()


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


def parse(source: str) -> Node:
    if len(source) > MAX_LENGTH:
        raise BadCondition(f"A condition may have at most {MAX_LENGTH:,} characters.", MAX_LENGTH)
    if odd := re.search("[\0\ud800-\udfff]", source):
        raise BadCondition("A condition can't hold this character.", odd.start())
    parser = _Parser(source)
    tree = parser.expression()
    parser.expect("")
    return tree


def _refuse_depth(depth: int, at: int) -> None:
    if depth > MAX_DEPTH:
        raise BadCondition(f"A condition may nest at most {MAX_DEPTH} levels deep.", at)


def _tokens(source: str) -> Iterator[_Token]:
    at = 0
    while at < len(source):
        if not (found := _TOKEN.match(source, at)):
            raise _unexpected(_Token("sign", source[at], at))
        if found.lastgroup != "space":
            yield _Token(found.lastgroup or "", found[0], at)
        at = found.end()
    yield _Token("end", "", len(source.rstrip()))


def _unexpected(token: _Token, wanted: str = "") -> BadCondition:
    hint = _HINTS.get(token.text) or (f"A {wanted} is missing." if wanted else "")
    shown = quoted_line(token.text, 40) if token.text.isprintable() else ascii(token.text[:40])
    sentence = "The condition ends too soon." if token.kind == "end" else f"Unexpected {shown}."
    return BadCondition(f"{sentence} {hint}".strip(), token.at)


class _Parser:
    def __init__(self, source: str) -> None:
        self._rest, self._depth = _tokens(source), 0
        self._next = next(self._rest)

    def expression(self) -> Node:
        self._depth += 1
        _refuse_depth(self._depth, self._next.at)
        node = self._binary(0)
        if mark := self._take("?"):
            chosen = self._binary(0)
            self.expect(":")
            node = Node("operator", "?", mark.at, (node, chosen, self.expression()))
        self._depth -= 1
        return node

    def expect(self, text: str) -> None:
        if not self._take(text):
            raise _unexpected(self._next, text)

    def _take(self, *texts: str) -> _Token | None:
        return self._advance() if self._next.text in texts else None

    def _advance(self) -> _Token:
        taken, self._next = self._next, next(self._rest, self._next)
        return taken

    def _binary(self, level: int) -> Node:
        if level == len(_LOOSEST_FIRST):
            return self._unary()
        node = self._binary(level + 1)
        while sign := self._take(*_LOOSEST_FIRST[level]):
            # The library balances a run of && or of ||, so its length adds no depth.
            is_run = sign.text in ("&&", "||") and (node.kind, node.text) == ("operator", sign.text)
            node = Node("operator", sign.text, sign.at, (*(node.parts if is_run else [node]), self._binary(level + 1)))
        return node

    def _unary(self) -> Node:
        sign = self._take("!", "-")
        node = self._primary()
        while step := self._take(".", "["):
            if step.text == "[":
                node = Node("index", "", step.at, (node, self.expression()))
                self.expect("]")
            elif (name := self._advance()).kind != "name":
                raise _unexpected(name, "name")
            elif self._take("("):
                node = Node("method", name.text, name.at, (node, *self._items(")")))
            else:
                node = Node("field", name.text, name.at, (node,))
        return Node("operator", sign.text, sign.at, (node,)) if sign else node

    def _primary(self) -> Node:
        if self._take("("):
            node = self.expression()
            self.expect(")")
            return node
        token = self._advance()
        if token.text == "[":
            return Node("list", "", token.at, self._items("]"))
        if token.text == "{":
            return Node("map", "", token.at, self._items("}"))
        if token.kind in ("text", "number"):
            return Node("text" if token.kind == "text" else "number", token.text, token.at)
        if token.kind != "name" or token.text in _HINTS:
            raise _unexpected(token)
        if self._take("("):
            return Node("function", token.text, token.at, self._items(")"))
        return Node("name", token.text, token.at)

    def _items(self, closing: str) -> tuple[Node, ...]:
        """A map's keys and values come in turn."""
        items = []
        while not self._take(closing):
            items.append(self.expression())
            if closing == "}":
                self.expect(":")
                items.append(self.expression())
            if not self._take(","):
                self.expect(closing)
                break
        return tuple(items)
