"""Times the slowest calls that conditions still judge: `python -m benchmarks.conditions`.

For each kind of costly condition, it grows the arguments until the Hub refuses them, and times the last that it took.
"""

from __future__ import annotations

import json
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from policy.call_rules.arguments import Unjudgeable, canonical_arguments
from policy.call_rules.conditions.compiled import Condition
from policy.call_rules.deciding import decide
from policy.call_rules.facts import CallerFacts, ToolFacts
from policy.call_rules.rules import Rule, Then

_TOO_LARGE = ("too long", "over ")
_OBJECT = {"type": "object", "properties": {"k": {"anyOf": [{"type": "null"}, {"type": "string"}]}}}
_SCHEMA = {"properties": {"rows": {"type": "array", "items": {"$ref": "#/$defs/row"}}}, "$defs": {"row": _OBJECT}}
_TOOL = ToolFacts("tool", is_pinned=True, definitions=(json.dumps({"inputSchema": _SCHEMA}),))


def _noise(length: int, letters: str = "ab") -> str:
    return "".join(random.Random(0).choices(letters, k=length))  # noqa: S311


def _words(count: int) -> list[str]:
    return [f"w{each:05}" for each in range(count)]


# For each: the condition, and its arguments at a given size.
_CASES: dict[str, tuple[str, Callable[[int], object]]] = {
    "A long argument that is not read": ('args.b == "x"', lambda n: {"b": "", "s": "a" * n}),
    "Objects with a schema": ('args.b == "x"', lambda n: {"b": "", "rows": [{"k": "v"}] * n}),
    "Numbers": ("1 in args.l", lambda n: {"l": [0.12345] * n}),
    "exists": ('args.rows.exists(x, x.k.startsWith("x"))', lambda n: {"rows": [{"k": "v"}] * n}),
    "A list searched for each item": ("args.l.all(x, x in args.l)", lambda n: {"l": _words(n)}),
    "filter": ('args.l.filter(x, x != "").size() < 0', lambda n: {"l": _words(n)}),
    "filter on objects": ("args.rows.filter(x, true).size() < 0", lambda n: {"rows": [{"k": "v"}] * n}),
    "map, copying all for each item": ("args.l.map(x, args.l).size() < 0", lambda n: {"l": _words(n)}),
    "Joined lists": ("args.l.all(x, size(args.l + args.l) > 0)", lambda n: {"l": _words(n)}),
    "Joined strings": ("size(" + "+".join(["args.s"] * 20) + ") < 0", lambda n: {"s": "a" * n}),
    "contains": (
        'args.l.exists(x, args.s.contains("aabbaabbaabbaabbaabbc"))',
        lambda n: {"l": [0] * 9, "s": _noise(n)},
    ),
    "String functions": ('args.l.exists(x, x.trim().lowerAscii() == "")', lambda n: {"l": _words(n)}),
    "split": ('args.s.split(",").exists(x, x == "x")', lambda n: {"s": "," * n}),
    "A failure for each item": ("args.l.exists(x, args.l + x == 1)", lambda n: {"l": _words(n)}),
    "A usual regular expression": (r'args.s.matches(r"(?i)\b(drop|truncate)\b")', lambda n: {"s": _noise(n, "drop é")}),
    "A regular expression that defeats its cache": ('args.s.matches("a[ab]{40}[^ab]")', lambda n: {"s": _noise(n)}),
    "The largest regular expression": ('args.s.matches("[ab]*a.{990}[^ab]")', lambda n: {"s": _noise(n)}),
}


def _milliseconds(work: Callable[[], object], times: int = 3) -> float:
    """Of CPU time, and the least of several runs."""
    took = []
    for _ in range(times):
        start = time.process_time()
        work()
        took.append(time.process_time() - start)
    return min(took) * 1000


def _slowest(when: str, arguments: Callable[[int], object]) -> str:
    judge = partial(decide, [Rule(("*",), Then.ASK, when)], _TOOL, CallerFacts())
    taken, refused = 1, 2**21
    while refused - taken > max(1, taken // 50):
        size = max(taken + 1, int((taken * refused) ** 0.5))
        problem = judge(json.dumps(arguments(size)).encode()).problem
        taken, refused = (taken, size) if any(each in problem for each in _TOO_LARGE) else (size, refused)
    text, condition = json.dumps(given := arguments(taken)).encode(), Condition(when)
    values = {"args": condition.reads.part_of(given, {})}  # type: ignore[arg-type]
    with_checks = _milliseconds(partial(judge, text))
    alone = _milliseconds(partial(_run, condition, values))
    return f"{taken:,} | {condition.cost(values) / 1e6:.0f} | {alone:.0f} | {with_checks:.0f}"


def _run(condition: Condition, values: Mapping[str, object]) -> None:
    with suppress(Unjudgeable):
        condition.holds(values)


def main() -> None:
    print("| Case | Largest size taken | Estimate, ms | In the library, ms | In all, ms |\n|---|---|---|---|---|")
    for name, (when, arguments) in _CASES.items():
        print(f"| {name} | {_slowest(when, arguments)} |")
    usual = [Rule(("*",), Then.ASK, 'args.b == "main" && !tool.read_only && !("sre" in groups)')]
    call = partial(decide, usual, _TOOL, CallerFacts(), b'{"b": "main", "force": true}')
    print(f"\nA usual call: {_milliseconds(lambda: [call() for _ in range(1000)]):.0f} µs")
    longest = "||".join(["(" * 20 + "args.b" + ")" * 20] * 41)
    print(f"Compiling a long and deep condition: {_milliseconds(partial(Condition, longest)):.0f} ms")
    largest = json.dumps({"l": [0.12345] * 19_990}).encode()
    print(f"The largest arguments, for a person: {_milliseconds(partial(canonical_arguments, largest)):.0f} ms")


if __name__ == "__main__":
    main()
