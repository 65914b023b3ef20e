import json

import pytest

from installations.models import Installation
from tests.operators.conftest import Operator
from tests.support.hub import REPO, SECRET
from tests.support.packages import SERVER_ID
from tests.support.rules import annotated_tools, rule

READ_ONLY = rule("deny", when="!tool.read_only")


@pytest.fixture
def path(hub, server):
    server.tools = annotated_tools()
    return hub.set_up(server)["path"]


def test_rules_come_back_as_they_were_given_and_the_log_says_what_changed(hub, path):
    first = [rule("deny", "delete_*"), rule("ask", "push", when=" args.force\n", approvers="maintainers")]
    assert hub.patch(path, {"rules": first})["rules"] == first
    assert hub.patch(path, hub.get(path))["rules"] == first

    hub.patch(path, {"rules": [rule("deny", "delete_*", "comment"), first[1], rule("allow", "echo", when=None)]})
    assert hub.patch(path, {"preset": "everything"})["rules"] == []

    emptied, edited, added = [text for text in hub.log() if "the rules of" in text]
    assert added.endswith("added rule 1 (deny delete_*); added rule 2 (ask a maintainer about push when args.force)")
    assert edited.endswith("the rules of Linear: rule 1 (deny) gained comment; added rule 3 (allow echo)")
    assert 'to "Everything": removed rule 1 (deny delete_*, comment)' in emptied


def test_null_takes_the_rules_away_as_it_does_allowed_tools_and_users(hub, path):
    hub.patch(path, {"rules": [rule("deny")]})

    assert hub.patch(path, {"rules": None, "allowed_tools": None, "users": None})["rules"] == []


def test_bad_rules_are_refused_with_their_place_and_nothing_is_saved(hub, path):
    reply = hub.request("PATCH", path, {"rules": [rule("deny"), rule("ask", "a, b", when="args.x ==")]})

    assert [each["field"] for each in reply.json()["details"]] == [["rules", 1, "tools"], ["rules", 1, "when"]]
    assert reply.json()["problems"][1] == "Rule 2: Line 1, column 10: The condition ends too soon."
    for rules, said in [
        ({}, "must be a list"),
        (["deny"], "Rule 1: A rule must be an object"),
        ([{"tools": ["*"]}], "then is missing"),
        ([rule("deny", if_="true")], "no field if_"),
        ([rule(["deny"])], "then must be one of: allow, ask, deny"),
        ([rule("ask", approvers="sre")], "approvers must be one of"),
        ([rule("deny", when=True)], "when must be a condition"),
        ([rule("deny") | {"tools": "push"}], "tools must be a list"),
        ([rule("deny", " ")], "tools is empty"),
        ([rule("deny", "linear__push")], "starts with the qualifier"),
        ([rule("deny", "\0")], "one line"),
        ([rule("deny")] * 101, "at most 100 rules"),
        ([rule("deny", *(f"{n}*" for n in range(501)))], "at most 500 patterns with *"),
        ([rule("deny", when="true" + " " * 1990)] * 11, "at most 20,000 characters"),
        ([rule("deny", when='args.a.matches("a{999}")')] * 6, "at most 5,000 long"),
        ([rule("deny", when='tool.name.matches("a{999}")')] * 4, "too long for each tool of a list"),
    ]:
        assert said in hub.refused("PATCH", path, {"rules": rules})
    assert "not both" in hub.refused("PATCH", path, {"rules": [], "preset": "ask"})
    assert "preset must be one of" in hub.refused("PATCH", path, {"preset": "none"})
    assert hub.get(path)["rules"] == []


def test_maintainers_are_warned_of_rules_that_will_not_do_what_was_meant(hub, path):
    rules = [
        rule("deny", "delete_*", "!delete_issue", "psuh"),
        rule("ask", "push", when='args.brnch == "main" && args.force'),
        rule("allow", "e*"),
        rule("deny", "ec*", "echo"),
        rule("deny", "delete_*"),
        rule("ask"),
    ]

    assert hub.patch(path, {"rules": rules})["warnings"] == [
        "Rule 1: psuh matches no tool. The nearest is push.",
        'Rule 2: None of its tools has the argument "brnch". The nearest is "branch".',
        "Rule 4: It is never reached, because rule 3 decides all its calls first.",
    ]
    assert hub.person("ada").get(path)["warnings"] == []


def test_a_request_carries_its_preset_to_the_installation(hub, server):
    hub.stock(server.url)
    wanted = {"server": SERVER_ID, "workspace": "acme", "repos": [REPO]}
    ada = hub.person("ada")
    assert "preset must be" in ada.refused("POST", "setups/", wanted | {"preset": "x" * 50})
    asked = ada.post("setups/", wanted | {"preset": "read-only"})

    granted = hub.post(f"setups/{asked['id']}/grant/", {})

    assert hub.get(f"installations/{granted['installation']}/")["rules"] == [READ_ONLY]
    assert any('the rules of Linear to "Read-only"' in text for text in hub.log())


@pytest.mark.parametrize(
    ("preset", "expected"),
    [("", "allow allow deny allow"), ("ask", "allow ask deny ask"), ("read-only", "allow deny deny deny")],
)
def test_taking_an_installations_place_keeps_its_rules_and_a_preset_only_narrows_them(hub, server, preset, expected):
    server.tools = annotated_tools()
    rules = [rule("allow", "echo", "comment", when="true // Always."), rule("deny", "push")]
    inherited = hub.set_up(server, scope="workspace", workspace="acme", rules=rules)
    choices = {"server": SERVER_ID, "workspace": "acme", "repos": [REPO], "values": {"apiKey": SECRET}}

    made = hub.post("setups/", choices | {"instead_of": inherited["id"], "preset": preset})

    hub.wait_until({"path": (path := f"installations/{made['installation']}/")})
    tried = [hub.post(path + "rules/try/", {"tool": each["name"]})["then"] for each in server.tools]
    assert tried == expected.split()


def test_admin_edits_rules_through_the_same_checks(hub, path):
    operator, row, rules = Operator(hub), Installation.objects.get(), [rule("deny", "psuh", when='member == "é"')]

    assert "Rule 1: Line 1, column 1" in operator.change(row, rules=json.dumps([rule("deny", when="nope")])).words
    assert "Not valid JSON" in operator.change(row, rules="[").words
    assert "psuh matches no tool" in operator.change(row, rules=json.dumps(rules)).words
    operator.change(row, name="Renamed")

    assert (hub.get(path)["name"], hub.get(path)["rules"]) == ("Renamed", rules)


def test_rules_that_nest_almost_as_deep_as_python_can_parse_are_refused(hub, path):
    for depth in range(930, 1000, 3):
        body = '{"rules": ' + "[" * depth + "]" * depth + "}"
        hub.refused("PATCH", path, data=body, headers={"Content-Type": "application/json"})
