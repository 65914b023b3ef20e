"""Switches as rules, judged by the Gateway's own `decide`."""

import json
import random
from collections import Counter

import pytest

from formats.refusal import Refusal
from installations.rules.standings import Standings, has_own_condition
from installations.rules.switches import with_every_switch_reset, with_switches
from policy.call_rules.deciding import decide
from policy.call_rules.facts import CallerFacts, ToolFacts
from policy.call_rules.rules import Approvers, Rule, Then

NAMES = ["get", "Get", "get_issue", "push", "delete_repo", "a b", "odd*", "!loud", "=same"]
ENTRIES = ["*", "get*", "*e*", "push", "get", "delete_repo", "=a b", "=odd*"]
ON_THE_CALL = ['args.branch == "main"', '"sre" in groups']
CONDITIONS = ["", "", "", "!tool.read_only", "tool.destructive", *ON_THE_CALL]
# No condition on the call holds for the first.
CALLS = [
    (CallerFacts("bo", groups), json.dumps({"branch": branch}).encode())
    for groups in ((), ("sre",))
    for branch in ("dev", "main")
]


def random_rule(chance):
    tools = (*chance.sample(ENTRIES, chance.randint(1, 2)), *chance.choice([(), (), ("!get_issue",)]))
    then = chance.choice(list(Then))
    if then is not Then.ALLOW and chance.random() < 0.2:
        return Rule(("*",), then, "!tool.read_only")
    approvers = chance.choice(list(Approvers)) if then is Then.ASK else Approvers.MEMBER
    return Rule(tools, then, chance.choice(CONDITIONS), approvers)


def random_tool(chance, name):
    read_only = chance.random() < 0.4
    return ToolFacts(name, is_pinned=True, read_only=read_only, destructive=not read_only and chance.random() < 0.5)


def judged(rules, tool, call):
    """The outcome, and the rule with a hand-written condition that gave it, if one did."""
    ruling = decide(rules, tool, *call)
    rule = rules[ruling.number - 1] if ruling.number else None
    asked = ruling.approvers if ruling.then is Then.ASK else None
    return ruling.then, asked, rule if rule and has_own_condition(rule) else None


def test_switched_tools_get_what_was_chosen_and_nothing_else_changes():
    chance, seen = random.Random(7), Counter()
    for _ in range(250):
        rules = [random_rule(chance) for _ in range(chance.randint(0, 5))]
        tools = [random_tool(chance, name) for name in NAMES]
        later = [random_tool(chance, name) for name in ("get_later", "new")]
        # Later rounds start from what earlier switches wrote.
        for _ in range(3):
            chosen = {tool: chance.choice(list(Then)) for tool in chance.sample(tools, chance.randint(1, 3))}
            approvers, standings = chance.choice(list(Approvers)), Standings(rules)
            try:
                new = with_switches(rules, chosen, approvers)
            except Refusal:
                assert any(standings.of(tool).is_locked or standings.of(tool).unreached for tool in chosen)
                seen["refused"] += 1
                continue
            assert list(filter(has_own_condition, new)) == list(filter(has_own_condition, rules))
            for tool in tools + later:
                shown = standings.of(tool).then
                assert shown is judged(rules, tool, CALLS[0])[0]
                is_switched = chosen.get(tool, shown) is not shown
                for call in CALLS:
                    before, after = judged(rules, tool, call), judged(new, tool, call)
                    if is_switched and before[2] is None:
                        assert after == (chosen[tool], approvers if chosen[tool] is Then.ASK else None, None)
                        seen["switched"] += 1
                    else:
                        assert after == before
                        seen["a condition still decides" if is_switched else "kept"] += 1
            seen["fewer rules"] += len(new) < len(rules)
            rules = new
    assert len(seen) == 5
    assert min(seen.values()) > 3, seen


def test_switching_back_leaves_no_rule():
    push = ToolFacts("push")
    denied = with_switches([], {push: Then.DENY}, Approvers.MEMBER)

    assert denied == [Rule(("push",), Then.DENY)]
    assert with_switches(denied, {push: Then.ALLOW}, Approvers.MEMBER) == []


def test_a_denied_tool_stays_denied_when_it_stops_being_read_only():
    asking = [Rule(("*",), Then.ASK, "!tool.read_only")]
    rules = with_switches(asking, {ToolFacts("get", True, True, False): Then.DENY}, Approvers.MEMBER)

    assert decide(rules, ToolFacts("get", True), *CALLS[0]).then is Then.DENY


def test_allowing_a_tool_never_goes_round_a_condition_that_stands_too_late():
    rules = [Rule(("*",), Then.ASK), Rule(("push",), Then.DENY, ON_THE_CALL[0])]

    with pytest.raises(Refusal, match="would go round the condition of rule 2"):
        with_switches(rules, {ToolFacts("push"): Then.ALLOW}, Approvers.MEMBER)
    assert with_every_switch_reset(rules, []) == rules[1:]


def test_thousands_of_switches_fit_a_few_rules():
    tools = [ToolFacts(f"tool_{number}") for number in range(5000)]

    rules = with_switches([], dict.fromkeys(tools[:4500], Then.DENY), Approvers.MEMBER)
    rules = with_switches(rules, dict.fromkeys(tools, Then.DENY), Approvers.MEMBER)

    assert [len(rule.tools) for rule in rules] == [1000] * 5
