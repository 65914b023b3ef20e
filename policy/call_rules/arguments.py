"""Reads a call's arguments for a condition or a person, and refuses those that a server could read differently."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NoReturn

from formats.text import quoted_line

MAX_ARGUMENT_BYTES = 1024 * 1024
MAX_VALUES = 20_000
MAX_DEPTH = 64
# Past this, JavaScript and Go's `any` round a whole number to one of its neighbours.
_LARGEST_EXACT = 2**53 - 1
# Parsing joins each proper pair, so any that is left stands alone.
_SURROGATE = re.compile("[\ud800-\udfff]")


class Unjudgeable(Exception):
    """Why a condition or a person can't judge a call, as a clause for the agent. It quotes keys, and never values."""


class InexactNumber(float):
    """A number that some servers would round, and others not."""


class _WrittenNumber(str):
    pass


def read_arguments(text: bytes) -> dict[str, Any]:
    """`text` is the JSON of `params.arguments`, and empty if there was none. A whole number is always an int."""
    return _parse(text, _number)


def canonical_arguments(text: bytes) -> str:
    """The same text for arguments that differ only in spacing, escapes and the order of their names.

    Numbers stay as written. So does the order of keys inside a value, which a server may heed, as in a sort order.
    """
    return _written(dict(sorted(_parse(text, _WrittenNumber).items())))


def folded(name: str) -> str:
    """The same text for names that Go, Java, .NET or Python would take as equal when they ignore case."""
    return name.lower() if name.isascii() else name.replace("\u0130", "i").casefold().upper().casefold()


def quoted_key(key: str) -> str:
    return f'"{quoted_line(key, 64)}"'


def values_within(value: object) -> Iterator[object]:
    """The value itself, and all that it holds at any depth."""
    waiting = [value]
    while waiting:
        yield (each := waiting.pop())
        if isinstance(each, dict):
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each


def _parse(text: bytes, number: Callable[[str], object]) -> dict[str, Any]:
    if len(text) > MAX_ARGUMENT_BYTES:
        raise Unjudgeable(f"its arguments are over {MAX_ARGUMENT_BYTES // 2**20} MiB")
    try:
        source = text.decode() or "null"
        _refuse_too_many_values(source)
        arguments = json.loads(
            source, object_pairs_hook=_unambiguous, parse_int=number, parse_float=number, parse_constant=_not_json
        )
    except RecursionError:
        raise _too_deep() from None
    except ValueError:
        raise Unjudgeable("its arguments are not JSON that the Hub can read") from None
    if not isinstance(arguments, dict | None):
        raise Unjudgeable("its arguments are not a JSON object")
    _check_depth_and_text(arguments, MAX_DEPTH)
    return arguments or {}


def _refuse_too_many_values(source: str) -> None:
    """Counts before parsing, which is what takes the time. Each value follows a comma or an opening bracket."""
    if len(source) > MAX_VALUES:
        outside_strings = "".join(source.replace("\\\\", "").replace('\\"', "").split('"')[::2])
        if sum(map(outside_strings.count, ",[{")) > MAX_VALUES:
            raise Unjudgeable(f"its arguments hold over {MAX_VALUES:,} values")


def _check_depth_and_text(value: object, levels_left: int) -> None:
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            raise Unjudgeable("its arguments hold half of a surrogate pair, which is not Unicode text")
    elif isinstance(value, dict | list):
        if not levels_left:
            raise _too_deep()
        for inner in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_depth_and_text(inner, levels_left - 1)


def _too_deep() -> Unjudgeable:
    return Unjudgeable(f"its arguments nest over {MAX_DEPTH} levels deep")


def _not_json(word: str) -> NoReturn:
    raise ValueError(word)


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen: dict[str, str] = {}
    for key, _ in pairs:
        if "\0" in key:
            raise Unjudgeable("a key of its arguments holds a NUL character, at which some servers stop reading")
        if (other := seen.get(alike := folded(key))) == key:
            raise Unjudgeable(f"its arguments repeat the key {quoted_key(key)}")
        if other is not None:
            raise Unjudgeable(f"its keys {quoted_key(other)} and {quoted_key(key)} differ only in case")
        seen[alike] = key
    return dict(pairs)


def _number(text: str) -> int | float:
    number = float(text)
    try:
        is_exact = abs(number) <= _LARGEST_EXACT and (text == repr(number) or Decimal(text) == Decimal(repr(number)))
    except ArithmeticError:
        is_exact = False
    if is_exact:
        return int(number) if number.is_integer() else number
    return InexactNumber(number)


def _written(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{_written(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_written, value)) + "]"
    return value if isinstance(value, _WrittenNumber) else json.dumps(value)
