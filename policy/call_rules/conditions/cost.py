"""Estimates, from above, how long a condition will run on given values.

The CEL library has no cost limit and can't be interrupted, and it holds the GIL, so a thread would not help. Every
figure is in nanoseconds, rounded up from measurements: `python -m benchmarks.conditions` compares them with real times.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from policy.call_rules.arguments import values_within
from policy.call_rules.conditions.checking import is_comprehension
from policy.call_rules.conditions.library import STRING_FUNCTIONS
from policy.call_rules.conditions.regexes import Regex
from policy.call_rules.conditions.syntax import COMPARISONS, Node

# For all the conditions of one call together.
MAX_COST = 50_000_000

# To copy or compare a value. Each byte of a string adds one.
_VALUE = 100
_STEP = 300
_CALL_INTO_PYTHON = 3000
# How many copies it is worth to move a value between Python and the library.
_CONVERSION = 8
_REGEX_STEP = 12
_GIVE_SMALL_VALUES = {*COMPARISONS, "!", "&&", "||", "has", "size", "contains", "startsWith", "endsWith", "matches"}


class Extent(NamedTuple):
    """Upper bounds for a value."""

    # What one copy of it costs.
    weight: float = _VALUE
    # The length of the longest list or map in it.
    items: float = 0
    # The bytes of all the strings in it.
    text: float = 0

    @classmethod
    def of(cls, whole: object) -> Extent:
        values = items = text = 0
        for value in values_within(whole):
            values += 1
            if isinstance(value, str):
                text += _bytes_in(value)
            elif isinstance(value, dict | list):
                items = max(items, len(value))
                if isinstance(value, dict):
                    values, text = values + 2 * len(value), text + sum(map(_bytes_in, value))
        return cls(values * _VALUE + text, items, text)


class Estimate:
    """`given` has an Extent for each variable, and `named` for each node that names one argument."""

    def __init__(
        self, tree: Node, given: Mapping[str, Extent], named: Mapping[Node, Extent], regexes: Mapping[Node, Regex]
    ) -> None:
        self._given, self._named, self._regexes = dict(given), named, regexes
        self.cost = _CONVERSION * sum(each.weight for each in given.values())
        # The node at which the cost passed the limit, if it did.
        self.too_costly: Node | None = None
        self._extent(tree, 1)

    def _extent(self, node: Node, times: float) -> Extent:
        """Adds the cost of running the node so many times. In a comprehension, Extents are averages over its items."""
        if is_comprehension(node):
            return self._comprehension(node)
        if not node.parts or node in self._named:
            literal = Extent(_VALUE + 4 * len(node.text), 0, 4 * len(node.text) if node.kind == "text" else 0)
            extent = self._named.get(node) or self._given.get(node.text, literal)
            self._add(node, times * (_STEP + extent.weight))
            return extent
        parts = [self._extent(part, times) for part in node.parts]
        weight, items, text = Extent(*map(sum, zip(*parts, strict=True)))
        cost = _STEP + weight
        if node.kind in ("list", "map"):
            weight, items = weight + _VALUE, max(items, len(parts))
        elif node.kind in ("function", "method"):
            if node.text == "split":
                weight, items = weight + (parts[0].text + 1) * _VALUE, parts[0].text + 1
            elif node.text == "string":
                # The longest number, written out.
                weight, text = weight + 400, text + 400
            if node in self._regexes:
                cost += parts[0].text * self._regexes[node].size * _REGEX_STEP
            if node.text in (*STRING_FUNCTIONS, "matches", "size"):
                cost += _CALL_INTO_PYTHON + _CONVERSION * weight
        self._add(node, times * cost)
        return Extent() if node.kind != "field" and node.text in _GIVE_SMALL_VALUES else Extent(weight, items, text)

    def _comprehension(self, node: Node) -> Extent:
        whole, name, *body = node.parts
        source = self._extent(whole, 1)
        times = max(source.items, 1)
        self._given[name.text] = item = Extent(source.weight / times, source.items, source.text / times)
        results = [self._extent(part, times) for part in body]
        self._add(node, times * 3 * _STEP + source.weight)
        if node.text not in ("map", "filter"):
            return Extent()
        each = results[-1] if node.text == "map" else item
        # The library copies the list so far for each item that it adds.
        self._add(node, times * times * each.weight)
        return Extent(times * each.weight + _VALUE, max(times, each.items), times * each.text)

    def _add(self, node: Node, cost: float) -> None:
        self.cost += cost
        if self.cost > MAX_COST and not self.too_costly:
            self.too_costly = node


def _bytes_in(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())
