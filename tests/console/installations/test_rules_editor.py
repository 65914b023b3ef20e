import json

import pytest

from policy.call_rules.conditions.compiled import compiled
from tests.support.rules import annotated_tools, rule
from tests.support.visitor import Visitor

ON_MAIN = rule("deny", "push", when='args.branch == "main"')


@pytest.fixture
def installation(hub, server):
    server.tools = annotated_tools()
    return hub.set_up(server)


def editor(hub, installation, *rules):
    hub.patch(installation["path"], {"rules": list(rules)})
    return Visitor(hub).open(f"/mcp/{installation['path']}rules/")


def rules_of(hub, installation):
    return hub.get(installation["path"])["rules"]


def test_rules_are_added_moved_and_removed_and_only_then_saved(hub, installation):
    before = [rule("allow", "echo"), rule("deny", "comment"), rule("ask", approvers="member")]
    visitor = editor(hub, installation, *before).press("Add a rule")

    visitor.press("Move down", **{"2-pick": "push", "2-when": ON_MAIN["when"]}).press("Remove")

    assert "Not saved yet" in visitor.words
    assert rules_of(hub, installation) == before
    visitor.press("Save the rules")
    assert rules_of(hub, installation) == [before[0], ON_MAIN, before[2]]


def test_a_bad_condition_is_refused_with_its_place_marked_and_all_input_kept(hub, installation):
    visitor = editor(hub, installation, ON_MAIN, rule("ask"))
    typed = {"0-when": 'args.a == "<b>" &&\r\nmembr == "bo"', "1-tools": "a, b", "arguments": '{"kept": 1'}

    visitor.press("Save the rules", **typed)

    assert visitor.status == 400
    assert visitor.error_beside("0-when").startswith("Line 2, column 1: ")
    assert visitor.each(".mistake mark") == ["m"]
    assert "looks like several patterns" in visitor.error_beside("1-tools")
    assert {name: visitor.typed(name) for name in typed} == typed | {"0-when": typed["0-when"].replace("\r", "")}
    assert rules_of(hub, installation) == [ON_MAIN, rule("ask")]


def test_a_sample_is_tried_against_the_unsaved_rules(hub, installation):
    visitor = editor(hub, installation, rule("allow", "echo"), rule("ask", "push"))

    visitor.press("Fill in", tool="push")
    assert json.loads(visitor.typed("arguments")).keys() == {"branch", "force", "depth"}

    visitor.press("Try the call", arguments='{"branch": "main"}', **{"1-when": ON_MAIN["when"], "1-then": "deny"})
    assert visitor.each("#answer .notice") == ["Denied Rule 2 denies the call."]
    assert "is not about push" in visitor.words
    assert "so the call is allowed" in visitor.press("Try the call", arguments='{"branch": "dev"}').words
    assert visitor.press("Try the call", arguments="{").error_beside("arguments")
    assert rules_of(hub, installation)[1] == rule("ask", "push")


def test_a_stale_editor_is_refused_and_shows_what_it_would_replace(hub, installation):
    visitor = editor(hub, installation, rule("ask"))
    hub.patch(installation["path"], {"rules": [ON_MAIN]})

    visitor.press("Add a rule").press("Save the rules", **{"0-tools": "comment"})

    assert "Nothing was saved" in visitor.words
    assert 'is denied when args.branch == "main"' in visitor.words
    assert rules_of(hub, installation) == [ON_MAIN]
    visitor.press("Save the rules")
    assert rules_of(hub, installation) == [rule("deny", "comment"), rule("ask")]


def test_the_editor_warns_of_a_rule_that_is_never_reached_and_its_examples_are_valid(hub, installation):
    visitor = editor(hub, installation, rule("ask"), ON_MAIN)

    assert "Rule 2: It is never reached" in visitor.words
    assert len([compiled(example) for example in visitor.each("#examples code")]) == 5


def test_the_editor_warns_of_a_group_that_is_missing_or_in_another_case(hub, installation):
    hub.post("groups/", {"name": "SRE"})

    visitor = editor(hub, installation, *(rule("deny", when=f'"{name}" in groups') for name in ("SRE", "sre", "ops")))

    assert visitor.each(".notice.warning p")[1:] == [
        'Rule 2: There is no group "sre", so nobody is in it. Case matters here: write "SRE".',
        'Rule 3: There is no group "ops", so nobody is in it.',
    ]
