"""Loads the CEL library, at the first condition, and adds the string functions that it lacks."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING

from policy.call_rules.conditions.syntax import BadCondition, Node

if TYPE_CHECKING:
    from cel.cel import Program

STRING_FUNCTIONS: dict[str, Callable[..., object]] = {
    "lowerAscii": lambda text: str.encode(text).lower().decode(),
    "upperAscii": lambda text: str.encode(text).upper().decode(),
    "trim": str.strip,
    "split": lambda text, separator: str.split(text, separator) if separator != "" else list(str.__iter__(text)),
}


def compile_program(source: str) -> Program:
    try:
        program: Program = _extension().compile(source)
    except ValueError as error:
        # The library's message starts with the whole source, and gives a position only as text.
        found = re.search(r"<input>:(\d+):(\d+): (?:Syntax error: )?(.*)", str(error).replace(source, "", 1))
        line, column, cause = (int(found[1]), int(found[2]), found[3]) if found else (1, 1, "")
        at = sum(len(each) + 1 for each in source.split("\n")[: line - 1]) + column - 1
        if cause.startswith(("token recognition", "invalid string", "invalid bytes")):
            raise BadCondition('This string has a bad escape. Write \\\\ for a backslash, or r"...".', at) from None
        sentence = "This number is out of range." if "literal" in cause else "This is not valid CEL."
        raise BadCondition(sentence, at) from None
    return program


def string_of(node: Node) -> str | None:
    """The value of a string literal. None for any other node."""
    if node.kind != "text" or node.text[0] in "bB":
        return None
    if node.text[0] not in "rR" and "\\" not in node.text and node.text[:3] not in ('"""', "'''"):
        return node.text[1:-1]
    try:
        return str(compile_program(node.text).execute())
    except BadCondition as bad:
        raise BadCondition(str(bad), node.at) from None


@cache
def _extension() -> ModuleType:
    """Only the compiled module. `import cel` also loads a command line, with prompt-toolkit, Rich and Pygments."""
    package = find_spec("cel")
    spec = package and PathFinder.find_spec("cel.cel", package.submodule_search_locations)
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    # It logs each failure of a function, which an agent could cause at will. The agent is told instead.
    logging.getLogger("cel").setLevel(logging.CRITICAL)
    return module
