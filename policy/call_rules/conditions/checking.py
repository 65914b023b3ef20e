"""Finds the mistakes in a condition that the CEL library would meet only when a call comes, or never."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from policy.call_rules.conditions.syntax import COMPARISONS, BadCondition, Node
from policy.release_rules.patterns import nearest_name

# Types, as messages name them. What comes from the arguments can be of any.
ANY, BOOL, TEXT, NUMBER, LIST, MAP = "any value", "true or false", "a string", "a number", "a list", "a map"

VARIABLES = {"args": MAP, "tool": MAP, "member": TEXT, "groups": LIST, "repo": TEXT}
COMPREHENSIONS = {"all": BOOL, "exists": BOOL, "exists_one": BOOL, "filter": LIST, "map": LIST}
_TOOL_FIELDS = {"name": TEXT, "read_only": BOOL, "destructive": BOOL}
_CONSTANTS = {"true": BOOL, "false": BOOL, "null": ANY} | dict.fromkeys(
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "uint"], ANY
)
# For each: the type of its result, then of what it takes.
_FUNCTIONS = {
    "has": (BOOL, ANY),
    "matches": (BOOL, TEXT, TEXT),
    "string": (TEXT, ANY),
    **dict.fromkeys(["size", "int", "uint", "double"], (NUMBER, ANY)),
    **dict.fromkeys(["type", "dyn", "bytes", "timestamp", "duration"], (ANY, ANY)),
}
_METHODS = {
    "size": (NUMBER, ANY),
    "split": (LIST, TEXT, TEXT),
    **dict.fromkeys(["contains", "startsWith", "endsWith", "matches"], (BOOL, TEXT, TEXT)),
    **dict.fromkeys(["lowerAscii", "upperAscii", "trim"], (TEXT, TEXT)),
}


def check(tree: Node) -> None:
    if (found := _type_of(tree, VARIABLES)) not in (BOOL, ANY):
        raise BadCondition(f"A condition must give true or false, and this gives {found}.", tree.at)


def is_comprehension(node: Node) -> bool:
    return node.kind == "method" and node.text in COMPREHENSIONS


def _type_of(node: Node, scope: Mapping[str, str]) -> str:
    match node.kind:
        case "text":
            return ANY if node.text[0] in "bB" else TEXT
        case "number":
            return NUMBER
        case "name":
            if found := scope.get(node.text) or _CONSTANTS.get(node.text):
                return found
            raise _unknown("variable", node.text, node.at, [*scope], ["true", "false", "null"])
        case "field" | "index":
            return _type_of_member(node, scope)
        case "function" | "method":
            return _type_of_comprehension(node, scope) if is_comprehension(node) else _type_of_call(node, scope)
        case "operator":
            return _type_of_operation(node, scope)
    for part in node.parts:
        _type_of(part, scope)
    return LIST if node.kind == "list" else MAP


def _require(node: Node, scope: Mapping[str, str], *wanted: str, hint: str = "") -> str:
    found = _type_of(node, scope)
    if found != ANY and ANY not in wanted and found not in wanted:
        raise BadCondition(f"This is {found}, where {' or '.join(wanted)} is needed.{hint}", node.at)
    return found


def _unknown(noun: str, name: str, at: int, known: Collection[str], also_near: Collection[str] = ()) -> BadCondition:
    nearest = nearest_name(name, [*known, *also_near])
    advice = f"Did you mean {nearest}?" if nearest else f"There are: {', '.join(known)}."
    return BadCondition(f"There is no {noun} {name[:64]}. {advice}", at)


def _type_of_member(node: Node, scope: Mapping[str, str]) -> str:
    whole, *index = node.parts
    _require(whole, scope, *([MAP, LIST] if index else [MAP]))
    if index:
        _require(index[0], scope, TEXT, NUMBER, BOOL)
    if (whole.kind, whole.text) != ("name", "tool") or (index and index[0].kind != "text"):
        return ANY
    name = index[0].text.strip("\"'") if index else node.text
    if name not in _TOOL_FIELDS:
        raise _unknown("field", f"tool.{name!a}".replace("'", ""), node.at, [f"tool.{each}" for each in _TOOL_FIELDS])
    return _TOOL_FIELDS[name]


def _type_of_call(node: Node, scope: Mapping[str, str]) -> str:
    is_method = node.kind == "method"
    if node.text not in (known := _METHODS if is_method else _FUNCTIONS):
        if node.text in _FUNCTIONS | _METHODS:
            form = f"{node.text}(x)" if is_method else f"x.{node.text}(...)"
            raise BadCondition(f"{node.text} is written {form}.", node.at)
        raise _unknown("function", node.text, node.at, [*known, *(COMPREHENSIONS if is_method else ())])
    result, *takes = known[node.text]
    if len(node.parts) != len(takes):
        count = ("nothing", "one value", "two values")[len(takes) - is_method]
        raise BadCondition(f"{node.text} takes {count} in its brackets.", node.at)
    hint = ' For a list, write "x" in it.' if node.text == "contains" else ""
    for part, wanted in zip(node.parts, takes, strict=True):
        _require(part, scope, wanted, hint=hint)
    if node.text == "has" and node.parts[0].kind != "field":
        raise BadCondition('has takes a field, as in has(args.x). For any other key, write "x-y" in args.', node.at)
    return result


def _type_of_comprehension(node: Node, scope: Mapping[str, str]) -> str:
    if len(scope) > len(VARIABLES):
        raise BadCondition(f"{node.text} can't be nested in another comprehension: its cost has no bound.", node.at)
    if len(node.parts) not in ((3, 4) if node.text == "map" else (3,)) or node.parts[1].kind != "name":
        raise BadCondition(f"Write {node.text}(x, ...): a name for each item, then an expression.", node.at)
    items, name, *body = node.parts
    if name.text in VARIABLES | _CONSTANTS:
        raise BadCondition(f"The name {name.text} is taken: choose another for the items.", name.at)
    _require(items, scope, LIST, MAP)
    for part in body:
        _require(part, {**scope, name.text: ANY}, ANY if node.text == "map" and part is body[-1] else BOOL)
    return COMPREHENSIONS[node.text]


def _type_of_operation(node: Node, scope: Mapping[str, str]) -> str:
    first, last = node.parts[0], node.parts[-1]
    if node.text in ("!", "&&", "||"):
        for part in node.parts:
            _require(part, scope, BOOL, hint=" To negate a comparison, write !(...)." if node.text == "!" else "")
        return BOOL
    if node.text == "?":
        _require(first, scope, BOOL)
        return _common_type(node, node.parts[1:], scope)
    if node.text == "in":
        _require(first, scope, *([TEXT] if (last.kind, last.text) == ("name", "groups") else [ANY]))
        _require(last, scope, LIST, MAP, hint=" For part of a string, write x.contains(...).")
        return BOOL
    found = _common_type(node, node.parts, scope)
    if node.text in COMPARISONS:
        return BOOL
    if found not in ((ANY, NUMBER, TEXT, LIST) if node.text == "+" else (ANY, NUMBER)):
        raise BadCondition(f"{node.text} does not work on {found}.", node.at)
    return NUMBER if found == ANY and node.text in "*/%" else found


def _common_type(node: Node, parts: Collection[Node], scope: Mapping[str, str]) -> str:
    found = list(dict.fromkeys(each for part in parts if (each := _type_of(part, scope)) != ANY))
    if len(found) > 1:
        raise BadCondition(f"{node.text} has {found[0]} on one side and {found[1]} on the other.", node.at)
    return found[0] if found else ANY
