import pytest

from tests.support.hub import REPO
from tests.support.rules import annotated_tools, rule

RULES = [
    rule("allow", "push", when='"sre" in groups && repo == "acme/web"'),
    rule("deny", "push", when='args.branch == "main" || (has(args.force) && args.force == true)'),
    rule("deny", "delete_*"),
]


@pytest.fixture
def path(hub, server):
    server.tools = annotated_tools()
    return hub.set_up(server, rules=RULES, allowed_tools=["*", "!comment"])["path"]


def call(agent, name, arguments):
    body = '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "%s", "arguments": %s}}'
    return agent.post((body % (name, arguments)).encode())


def test_a_sample_agrees_with_the_gateway_and_sends_nothing(hub, server, path):
    people = [hub.person("ada"), hub.person("sam")]
    hub.post("groups/", {"name": "sre", "members": ["sam"]})
    calls = [(name, "{}") for name in ("echo", "comment", "delete_issue", "push")]
    calls += [
        ("push", f'{{"branch": {rest}}}') for rest in ('"main"', '"x"', '"x", "force": "true"', '"x", "branch": "x"')
    ]
    outcomes = []

    for person in people:
        agent = person.start_session()
        for name, arguments in calls:
            sent = len(server.calls)
            body = {"tool": name, "arguments": arguments, "member": person.name, "repo": REPO}
            sample = hub.post(path + "rules/try/", body)
            assert len(server.calls) == sent
            reply = call(agent, name, arguments)

            assert reply.error == {"allow": None, "deny": "tool_denied"}[sample["then"]], body
            assert len(server.calls) - sent == (sample["then"] == "allow")
            if reply.error and sample["rule"]:
                assert f"Rule {sample['rule']} of Linear" in reply.said
            outcomes.append((sample["then"], sample["rule"]))

    assert set(outcomes) == {("allow", None), ("allow", 1), ("deny", None), ("deny", 2), ("deny", 3)}


def test_unsaved_rules_are_tried_step_by_step_and_not_stored(hub, path):
    rules = [rule("deny", "echo"), rule("deny", when="args.depth > 1"), rule("ask", approvers="maintainers")]

    sample = hub.post(path + "rules/try/", {"tool": "push", "arguments": {"depth": 1}, "rules": rules})

    assert (sample["then"], sample["rule"], sample["approvers"]) == ("ask", 3, "maintainers")
    assert [step["sentence"] for step in sample["steps"]] == [
        "operator may use Linear.",
        "push is among the allowed tools.",
        "push is approved, and pinned as destructive.",
        "Rule 1 (deny echo) is not about push.",
        "Rule 2 (deny every tool when args.depth > 1) does not match: its condition is false.",
        "Rule 3 (ask a maintainer about every tool) matches, and decides.",
    ]
    assert hub.get(path)["rules"] == RULES


def test_what_comes_before_the_rules_refuses_first(hub, path):
    hub.person("ada")
    hub.post("repos/", {"name": "acme/api", "workspace": "acme"})
    hub.patch(path, {"users": {"members": ["operator"]}})

    for body, said in [
        ({"member": "ada"}, "not among them"),
        ({"repo": "acme/api"}, "do not get"),
        ({"tool": "ecko"}, "no such"),
    ]:
        sample = hub.post(path + "rules/try/", {"tool": "echo"} | body)
        assert (sample["then"], sample["rule"]) == ("deny", None) and said in sample["sentence"]


def test_members_try_their_own_calls_and_maintainers_those_of_their_members(hub, path):
    path, maintainer = path + "rules/try/", hub.person("max", maintainer=True)

    ada = hub.person("ada")
    assert ada.post(path, {"tool": "echo"})["then"] == "allow"
    ada.refused("POST", path, {"tool": "echo", "member": "max"}, 403)
    ada.refused("POST", path, {"tool": "echo", "rules": []}, 403)
    hub.person("eve", "beta", maintainer=True).refused("POST", path, {"tool": "echo"}, 404)
    assert "not a member" in maintainer.refused("POST", path, {"tool": "echo", "member": "eve"})
    assert "line 1, column 2" in maintainer.refused("POST", path, {"tool": "echo", "arguments": "{x"})
    assert "must be a JSON object" in maintainer.refused("POST", path, {"tool": "echo", "arguments": [1]})


def test_another_case_of_a_name_is_held_to_the_pinned_tools_rules_and_schema(hub, server, path):
    hub.patch("tiers/third-party/", {"on_drift": "log"})
    agent = hub.start_session()

    for name, arguments, then in [
        ("Push", '{"branch": "x"}', "allow"),
        ("Push", '{"branch": "x", "force": "true"}', "deny"),
        ("DELETE_issue", "{}", "deny"),
    ]:
        assert hub.post(path + "rules/try/", {"tool": name, "arguments": arguments})["then"] == then
        assert call(agent, name, arguments).error == ("tool_denied" if then == "deny" else None)
