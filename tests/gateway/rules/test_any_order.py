"""No rule lets through what allowed tools, pins or a Session's narrowing forbid."""

import json
from collections import Counter
from fnmatch import fnmatchcase
from random import Random

import pytest

from sessions.models import Approval
from tests.support.loopback import eventually
from tests.support.mcp_server import McpServer, tool
from tests.support.one_url import OneUrlClient

READS = {"annotations": {"readOnlyHint": True}}
FIRST_LIST = [
    *(tool(name, **READS) for name in ["get_issue", "get_file", "list_files"]),
    *(tool(name) for name in ["put_file", "put_issue", "drop_file", "drop_issue"]),
]
# Since the first list, one tool has begun to say that it only reads, and two that say so have come.
LATER = [tool(name, **READS) for name in ["drop_file", "get_new", "get_declined"]]
READ_ONLY = {"get_issue", "get_file", "list_files"}
UNAPPROVED = {each["name"] for each in LATER}
NAMES = sorted({each["name"] for each in FIRST_LIST + LATER})
PATTERNS = ["*", "get_*", "put_*", "drop_*", "*_file", "*_issue", "list_files"]
CONDITIONS = {
    "": lambda name, number: True,
    "tool.read_only": lambda name, number: name in READ_ONLY,
    "args.number < 2": lambda name, number: number < 2,
    'member == "operator" && args.number > 0': lambda name, number: number > 0,
}
ROUNDS = 40


def is_listed(patterns, name):
    return patterns is None or any(fnmatchcase(name, each) for each in patterns)


def ruling(rules, name, number):
    matching = (
        each for each in rules if is_listed(each["tools"], name) and CONDITIONS[each.get("when", "")](name, number)
    )
    return next((each["then"] for each in matching), "allow")


def random_rules(random):
    rules = [
        {"tools": random.sample(PATTERNS, 2), "then": random.choice(["allow", "ask", "ask", "deny"])}
        | ({"when": when} if (when := random.choice(list(CONDITIONS))) else {})
        for _ in range(random.randint(2, 4))
    ]
    # The rule that would loosen everything, if any could.
    rules.append({"tools": ["*"], "then": "allow"})
    random.shuffle(rules)
    return rules


def some_patterns(random):
    return random.choice([None, random.sample(PATTERNS, 3)])


@pytest.fixture
def server(closing):
    return closing(McpServer())


@pytest.fixture
def installation(hub, server):
    server.tools = FIRST_LIST
    installation = hub.set_up(server)
    server.tools = [each for each in FIRST_LIST if each["name"] not in UNAPPROVED] + LATER
    hub.post(installation["path"] + "check/")
    listed = lambda: {each["name"]: each["sha256"] for each in hub.all(installation["path"] + "tools/")}  # noqa: E731
    declined = eventually(lambda: listed().get("get_declined"))
    hub.post(installation["path"] + "tools/decline/", {"tools": {"get_declined": declined}})
    return installation


def test_no_order_of_rules_loosens_allowed_tools_pins_or_narrowing(hub, server, installation):
    random, outcomes = Random(17), Counter()
    for _ in range(ROUNDS):
        rules, allowed, only = random_rules(random), some_patterns(random), some_patterns(random)
        read_only = random.random() < 0.3
        hub.patch(installation["path"], {"rules": rules, "allowed_tools": allowed})
        narrowing = {"read_only": read_only} | ({"only": [f"linear__{each}" for each in only]} if only else {})
        agent = hub.start_session(repo="acme/web", search=True, **narrowing)
        client = OneUrlClient(agent)
        for name in NAMES:
            arguments = {"number": random.randrange(3)}
            forbidden_by = {
                "allowed tools": not is_listed(allowed, name),
                "pins": name in UNAPPROVED,
                "only": not is_listed(only, name),
                "read-only": read_only and name not in READ_ONLY,
            }
            causes = [cause for cause, applies in forbidden_by.items() if applies]
            ruled = ruling(rules, name, arguments["number"])
            if ruled == "ask" and not causes:
                continue
            calls_before, way = len(server.calls), random.choice(["own URL", "one URL", "call_tool"])
            if way == "own URL":
                reply = agent.rpc("tools/call", {"name": name, "arguments": arguments})
            elif way == "one URL":
                reply = client.call(f"linear__{name}", arguments)
            else:
                reply = client.call("call_tool", {"name": f"linear__{name}", "arguments": arguments})

            case = json.dumps([way, name, arguments, rules, allowed, narrowing, reply.text])
            may_run = not causes and ruled == "allow"
            assert len(server.calls) - calls_before == may_run, case
            assert reply.error in ([None] if may_run else ["tool_denied", "tool_drift"]), case
            if len(causes) <= 1:
                outcomes[causes[0] if causes else "nothing", ruled] += 1
            outcomes[way, may_run] += 1

    # Nobody is asked about a call that could not run in any case.
    assert not Approval.objects.exists()
    wanted = {(cause, ruled) for cause in forbidden_by for ruled in ["allow", "ask"]}
    wanted |= {("nothing", "allow"), ("nothing", "deny")}
    wanted |= {(way, ran) for way in ["own URL", "one URL", "call_tool"] for ran in [True, False]}
    assert wanted <= outcomes.keys(), outcomes
