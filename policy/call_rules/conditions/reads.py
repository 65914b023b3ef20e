"""What a condition reads of the arguments, and the check that a server would read those parts as it does."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from policy.call_rules.arguments import InexactNumber, Unjudgeable, folded, quoted_key, values_within
from policy.call_rules.conditions.checking import is_comprehension
from policy.call_rules.conditions.library import string_of
from policy.call_rules.conditions.syntax import Node


@dataclass(frozen=True, slots=True)
class Reads:
    # The arguments that it names, by the node that names each.
    named: Mapping[Node, str]
    # Whether it also takes `args` as a whole, as in `args.all(...)` or `args[key]`.
    takes_all: bool
    # The names of the arguments that it may read, and of the keys that it may read inside them.
    outer: frozenset[str]
    inner: frozenset[str]

    def __bool__(self) -> bool:
        return self.takes_all or bool(self.named)

    def part_of(self, arguments: dict[str, Any], doubts: Mapping[str, str]) -> dict[str, Any]:
        """The arguments that the condition needs. `doubts` are those of `check_against_schema`."""
        _refuse_other_case(arguments, self.outer)
        part = arguments if self.takes_all else {key: arguments[key] for key in self.outer if key in arguments}
        for key, clause in doubts.items():
            if key in part or key in self.inner:
                raise Unjudgeable(clause)
        for key, argument in part.items():
            keys_inside: set[str] = set()
            for value in values_within(argument):
                if isinstance(value, dict):
                    keys_inside.update(value)
                elif isinstance(value, InexactNumber):
                    raise Unjudgeable(f"{quoted_key(key)} holds a number with more digits than every server keeps")
                elif isinstance(value, str) and "\0" in value:
                    raise Unjudgeable(f"{quoted_key(key)} holds a NUL character, at which some servers stop reading")
            _refuse_other_case(keys_inside, self.inner)
        return part


def reads_of(tree: Node) -> Reads:
    named, inner, uses_of_args, has_computed_keys = {}, set(), 0, False
    for node in tree.walk():
        uses_of_args += _is_args(node)
        has_computed_keys |= node.kind == "map" or (is_comprehension(node) and _may_compare_keys(node))
        if node.kind == "field":
            whole, key = node.parts[0], node.text
        elif node.kind == "index" or (node.kind, node.text) == ("operator", "in"):
            whole, index = node.parts if node.kind == "index" else reversed(node.parts)
            if (literal := string_of(index)) is None:
                has_computed_keys |= index.kind != "number" and not _is_plain_list(whole)
                continue
            key = literal
        else:
            continue
        if _is_args(whole):
            named[node] = key
        elif whole.kind != "name" or whole.text not in ("tool", "groups"):
            inner.add(key)
    if has_computed_keys:
        # Any string may then end up as a key, or be compared with one.
        inner |= {text for node in tree.walk() if (text := string_of(node))}
    takes_all = uses_of_args > len(named)
    return Reads(named, takes_all, frozenset(named.values()).union(inner if takes_all else ()), frozenset(inner))


def _may_compare_keys(comprehension: Node) -> bool:
    """Over a map, its items are the keys. They are not if it only takes fields of them, as in `f.path`."""
    whole, name, *body = comprehension.parts
    nodes = [node for part in body for node in part.walk()]
    uses = {node for node in nodes if (node.kind, node.text) == ("name", name.text)}
    as_objects = {node.parts[0] for node in nodes if node.kind in ("field", "index")}
    return not (_is_plain_list(whole) or (uses and uses <= as_objects))


def _is_plain_list(node: Node) -> bool:
    return node.kind == "list" or (node.kind, node.text) == ("name", "groups")


def _is_args(node: Node) -> bool:
    return (node.kind, node.text) == ("name", "args")


def _refuse_other_case(keys: Iterable[str], names: Collection[str]) -> None:
    if names and (others := [key for key in keys if key not in names]):
        wanted = {folded(name): name for name in names}
        for key in others:
            if name := wanted.get(folded(key)):
                raise Unjudgeable(f"its key {quoted_key(key)} is spelled {quoted_key(name)} in the condition")
