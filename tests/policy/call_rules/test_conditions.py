import re
import subprocess
import sys
from pathlib import Path

import pytest

from policy.call_rules.conditions.compiled import Condition
from policy.call_rules.conditions.syntax import BadCondition
from policy.call_rules.deciding import decide, decide_without_arguments
from policy.call_rules.facts import ToolFacts
from policy.call_rules.rules import Approvers, Rule, Then
from tests.policy.call_rules.judging import ADA, verdict

ARGUMENTS = {"branch": " Main", "n": 2.0, "files": [{"path": "a/b.py"}, {"path": ".env"}], "dry-run": False}


@pytest.mark.parametrize(
    "when",
    [
        'member == "ada" && repo.startsWith("acme/") && "sre" in groups && tool.name == "push"',
        "tool.destructive && !tool.read_only",
        'args.branch.trim().lowerAscii() == "main" && args.branch.upperAscii().endsWith("AIN")',
        'args.files[0].path.split("/")[1] == "b.py"',
        "args.n + 1 == 3 && args.n > 1.5 && type(args.n) == int && double(args.n) / 4.0 == 0.5",
        '!has(args.force) && "dry-run" in args && !args["dry-run"] // A comment.',
        r'args.files.exists_one(f, f.path.matches(r"^\.\w+$")) && matches(args.branch, "(?i)\\bmain")',
        'args.files.map(f, f.path).filter(p, p.contains("/")).size() == 1',
        "args.all(key, key != 'force') && (args.missing || true) ? true : false",
        # As in RE2: \w is ASCII, and [ and && are plain characters in a class.
        r'!"é".matches("\\w") && "[".matches("[a[]") && "&".matches("[a&&b]") && "é".matches(r"\p{L}")',
        r'"<a>".matches(r"^\<a\>$") && !"a".matches(r"\<a") && "${a}".matches(r"\${a}")',
        r'"a.b+".matches(r"^\Qa.b+\E$") && !"axb".matches(r"\Qa.b") && "aa".matches("^a{1,2}$")',
        'size("héé") == 3 && args.branch.size() == 5 && size(bytes("é")) == 2 && size(args.files[0]) == 1',
        # A value that is spelled like a key is no key.
        '!args.files.exists(f, f.path == "PATH") && !groups.exists(g, g == "Path") && !(args.branch in groups)',
        'timestamp("2026-01-01T00:00:00Z") + duration("1h") > timestamp("2026-01-01T00:30:00Z")',
        "(" * 23 + "true" + ")" * 23,
        "||".join(["false"] * 280 + ["true"]),
    ],
)
def test_these_hold(when):
    assert verdict(when, ARGUMENTS) is True
    assert verdict(f"!({when}\n)" if "(((" not in when else "false", ARGUMENTS) is False


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("args.branch ==", "Line 1, column 15: The condition ends too soon."),
        ('args.branch = "main"', "column 13: Unexpected =. To compare, write ==."),
        ("true &&\n  true and false", "Line 2, column 8: Unexpected and. Write &&."),
        ("member == “ada”", "column 11: Unexpected “. Write straight quotes."),
        ('member == "ada', 'column 11: Unexpected ". The string that it opens is not closed.'),
        ('member == "\\d"', "column 11: This string has a bad escape."),
        ("args.n == 99999999999999999999", "column 11: This number is out of range."),
        ('member == "\0"', "column 12: A condition can't hold this character."),
        ("arg.force", "column 1: There is no variable arg. Did you mean args?"),
        ("args.l.all(x, true) && x", "column 24: There is no variable x."),
        ("tool.readonly", "column 6: There is no field tool.readonly. Did you mean tool.read_only?"),
        ('member.startswith("a")', "column 8: There is no function startswith. Did you mean startsWith?"),
        ('startsWith(member, "a")', "startsWith is written x.startsWith(...)."),
        ("member.startsWith()", "startsWith takes one value"),
        ("has(args)", "has takes a field"),
        ("size(groups)", "must give true or false, and this gives a number."),
        ("tool.name", "this gives a string."),
        ('groups == "sre"', "column 8: == has a list on one side and a string on the other."),
        ('groups.contains("sre")', 'write "x" in it.'),
        ('!"sre" in groups', "write !(...)."),
        ("args.a.all(x, args.b.exists(y, x == y))", "column 22: exists can't be nested"),
        ("args.a.all(x, [x.map(y, y)] == [])", "map can't be nested"),
        ("args.a.all(args, true)", "The name args is taken"),
        ("[member]" + ".map(x, x + x + x + x)" * 12 + " == []", "would take too long"),
        ("[[1]]" + ".map(x, [x, x, x, x])" * 12 + " == []", "would take too long"),
        ("args.a.matches(args.b)", "column 21: A regular expression must be written out"),
        ('args.a.matches("(")', "column 16: This regular expression is not valid: unclosed group."),
        ('args.a.matches("(a{100}){100}")', "too large"),
        (r'args.a.matches(r"\pL{30}")', "too large"),
        ('args.a.matches("[+--]")', "has -- in a class"),
        ('args.a.matches("(?x)a")', "no flag x"),
        ('args.a.matches("a{600}") || args.a.matches("b{600}")', "Together"),
        ("true || " * 250 + "true", "at most 2,000 characters"),
        ("(" * 900 + "true" + ")" * 900, "column 25: A condition may nest at most 24 levels"),
        ("1" + "+1" * 900 + " > 0", "at most 24 levels"),
        ("args" + ".a" * 900, "at most 24 levels"),
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_a_bad_condition_is_refused_with_its_position(when, said):
    with pytest.raises(BadCondition) as bad:
        Condition(when)

    assert said in bad.value.with_position(when)


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("args.force", 'reads "force", which the call does not have'),
        ("args.m[args.s] == 1", "reads a key, which the call does not have"),
        ("args.s > 1", 'failed on the type or the value of "s"'),
        ("int(args.s) > 1", 'failed on the type or the value of "s"'),
        ('args.l.matches("a")', 'failed on the type or the value of "l"'),
        ("!args.l.exists(x, x > 0)", 'failed on the type or the value of "l"'),
        ("size(args.l[1]) > 0", 'failed on the type or the value of "l"'),
        ("args.l[2] == 1", "past the end of a list"),
        ("args.s", "neither true nor false"),
        ("not valid", "must be saved again"),
    ],
)
def test_a_condition_that_fails_denies_and_quotes_no_value(when, said, caplog):
    problem = verdict(when, {"s": "private", "l": ["private", 0], "m": {}})

    assert said in problem
    assert "private" not in problem + caplog.text


def test_cost_follows_what_a_condition_does_with_what_it_reads():
    large = {"path": "a", "content": "x" * 900_000, "l": list(range(2000))}

    assert verdict('args.path == "a" && args.content.startsWith("x") && args.l.all(x, x >= 0)', large) is True
    for costly in ("args.l.all(x, x in args.l)", "args.l.map(x, x) == []", 'args.content.matches("x.{40}y")'):
        assert "would take too long" in verdict(costly, large)


def test_the_rules_of_one_call_share_one_budget():
    rule, tool = Rule(("*",), Then.ASK, 'args.s.matches("y.{20}")'), ToolFacts("push", is_pinned=True)
    arguments = b'{"s": "%s"}' % (b"x" * 100_000)

    assert decide([rule], tool, ADA, arguments).then is Then.ALLOW
    assert "would take too long" in decide([rule] * 5, tool, ADA, arguments).problem


def test_arguments_are_opened_only_for_a_condition_that_reads_them():
    tool = ToolFacts("push", is_pinned=True)
    rules = [Rule(("other",), Then.DENY, "args.x"), Rule(("*",), Then.ASK, 'member != "args"')]

    assert decide(rules, tool, ADA, b"not JSON") == decide_without_arguments(rules, tool, ADA)
    assert decide_without_arguments([Rule(("p*",), Then.DENY, "args.x")], tool, ADA) is None


@pytest.mark.parametrize(
    ("rules", "name", "then"),
    [
        ([Rule(("delete",), Then.DENY)], "DELETE", Then.DENY),
        ([Rule(("=Delete it",), Then.ASK)], "delete İt", Then.ASK),
        ([Rule(("*", "!get_*"), Then.DENY)], "GET_x", Then.DENY),
        ([Rule(("*", "!get_*"), Then.DENY)], "get_x", Then.ALLOW),
        ([Rule(("get_*",), Then.ALLOW), Rule(("*",), Then.DENY)], "GET_x", Then.DENY),
        ([Rule(("*", "!delete"), Then.ALLOW), Rule(("*",), Then.DENY)], "Delete", Then.DENY),
        ([Rule(("*", "!delete"), Then.ASK), Rule(("delete",), Then.DENY)], "Delete", Then.DENY),
        ([Rule(("*",), Then.DENY, 'tool.name == "delete"')], "Delete", Then.DENY),
    ],
)
def test_another_case_of_a_name_is_no_way_round_a_rule(rules, name, then):
    assert decide(rules, ToolFacts(name), ADA, b"").then is then
    assert decide_without_arguments(rules, ToolFacts(name), ADA).then is then


def test_two_pinned_tools_that_differ_in_case_have_rules_of_their_own():
    rules = [Rule(("delete",), Then.DENY), Rule(("*",), Then.ASK, approvers=Approvers.MAINTAINERS)]

    assert decide(rules, ToolFacts("Delete", is_pinned=True), ADA, b"").number == 2


def test_the_library_is_loaded_only_for_a_condition_and_never_its_command_line():
    script = """
import sys
from policy.call_rules.conditions.library import _extension
from policy.call_rules.deciding import *
decide([Rule(("*",), Then.DENY)], ToolFacts("x"), CallerFacts(), b"")
assert _extension.cache_info().misses == 0
assert decide([Rule(("*",), Then.ASK, "1 < 2")], ToolFacts("x"), CallerFacts(), b"").then == "ask"
assert not {"cel.cli", "prompt_toolkit"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_manuals_conditions_are_accepted():
    manual = (Path(__file__).parents[3] / "docs/rules.md").read_text()
    examples = re.search(r"```cel\n(.*?)```", manual, re.DOTALL)[1].splitlines()

    assert len([Condition(line) for line in examples]) > 4
