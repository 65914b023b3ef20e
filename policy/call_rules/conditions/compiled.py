"""A condition that has been checked and compiled, once for each text, and that can be run on a call."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from policy.call_rules.arguments import Unjudgeable, quoted_key
from policy.call_rules.conditions.checking import VARIABLES, check
from policy.call_rules.conditions.cost import Estimate, Extent
from policy.call_rules.conditions.library import STRING_FUNCTIONS, compile_program, string_of
from policy.call_rules.conditions.reads import reads_of
from policy.call_rules.conditions.regexes import MAX_SIZE, Regex, compile_regex
from policy.call_rules.conditions.syntax import BadCondition, Node, parse

# The library's own functions can't be replaced, so their calls are renamed. The same length keeps positions right.
_RENAMED = {"matches": "_search", "size": "_len"}
# A condition is refused if it could not be judged even on values like these.
_MODEST_ARGUMENT = Extent.of(["x" * 10] * 20)
_MODEST = {"groups": Extent.of(["x" * 20] * 20), "args": _MODEST_ARGUMENT}
_MODEST_NAME = Extent.of("x" * 64)


class Condition:
    def __init__(self, source: str) -> None:
        """Raises BadCondition."""
        self._tree = tree = parse(source)
        check(tree)
        nodes = list(tree.walk())
        self.reads = reads_of(tree)
        self.variables = frozenset(node.text for node in nodes if node.kind == "name" and node.text in VARIABLES)
        calls = [node for node in nodes if node.kind in ("function", "method")]
        self._functions = {node.text: STRING_FUNCTIONS[node.text] for node in calls if node.text in STRING_FUNCTIONS}
        self._regexes: dict[Node, Regex] = {}
        self._searches: dict[str, Callable[[str], bool]] = {}
        for node in calls:
            if node.text == "matches":
                self._add_regex(node)
            elif node.text == "size":
                # The library counts a string's bytes, where CEL counts its characters.
                self._functions[_RENAMED["size"]] = len
            if name := _RENAMED.get(node.text):
                source = source[: node.at] + name + source[node.at + len(name) :]
        self.modest_cost = self._modest_cost()
        self._program = compile_program(source)

    @property
    def regex_size(self) -> int:
        return sum(each.size for each in self._regexes.values())

    def cost(self, values: Mapping[str, Any]) -> float:
        given = {name: Extent.of(values[name]) for name in self.variables}
        extents = {key: Extent.of(values["args"].get(key)) for key in set(self.reads.named.values())}
        named = {node: extents[key] for node, key in self.reads.named.items()}
        return Estimate(self._tree, given, named, self._regexes).cost

    def holds(self, values: Mapping[str, Any]) -> bool:
        """The caller has seen to it that the cost is within bounds."""
        try:
            result = self._program.execute({name: values[name] for name in self.variables} | self._functions)
        except (KeyboardInterrupt, SystemExit):
            raise
        # A panic in Rust is no Exception. The library's messages quote values, so none is passed on.
        except BaseException as error:
            raise Unjudgeable(self._failure(error)) from None
        if not isinstance(result, bool):
            raise Unjudgeable("its condition gave neither true nor false")
        return result

    def _failure(self, error: BaseException) -> str:
        if isinstance(error, KeyError):
            # A key that the condition does not spell out came from a value.
            key = str(error.args[0])
            shown = quoted_key(key) if key in self.reads.outer | self.reads.inner else "a key"
            return f"its condition reads {shown}, which the call does not have"
        if isinstance(error, IndexError):
            return "its condition reads past the end of a list"
        names = ", ".join(map(quoted_key, sorted(set(self.reads.named.values()))[:5]))
        return "its condition failed" + (f" on the type or the value of {names}" if names else "")

    def _add_regex(self, call: Node) -> None:
        literal = call.parts[1]
        if (pattern := string_of(literal)) is None:
            raise BadCondition("A regular expression must be written out as one string.", literal.at)
        self._regexes[call] = regex = compile_regex(pattern, literal.at)
        if self.regex_size > MAX_SIZE:
            raise BadCondition(f"Together, its regular expressions are over {MAX_SIZE:,} long.", literal.at)
        self._searches[pattern], self._functions[_RENAMED["matches"]] = regex.is_found_in, self._search

    def _search(self, text: object, pattern: str) -> bool:
        if not isinstance(text, str):
            raise TypeError("matches needs a string")
        return self._searches[pattern](text)

    def _modest_cost(self) -> float:
        given = {name: _MODEST.get(name, _MODEST_NAME) for name in self.variables}
        estimate = Estimate(self._tree, given, dict.fromkeys(self.reads.named, _MODEST_ARGUMENT), self._regexes)
        if estimate.too_costly:
            sentence = "This would take too long, even on small arguments. Use fewer steps of map, filter, split or +."
            raise BadCondition(sentence, estimate.too_costly.at)
        return estimate.cost


@lru_cache(maxsize=2048)
def compiled(source: str) -> Condition:
    return Condition(source)
