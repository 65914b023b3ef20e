"""Judges one call by one condition."""

import json

from policy.call_rules.deciding import decide
from policy.call_rules.facts import CallerFacts, ToolFacts
from policy.call_rules.rules import Rule, Then

ADA = CallerFacts("ada", ("sre",), "acme/web")


def verdict(when, arguments, schema=None):
    """True or False if the condition could be judged, and else the clause that the agent is told."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    tool = ToolFacts("push", is_pinned=True, definitions=(json.dumps({"inputSchema": schema}),))
    ruling = decide([Rule(("*",), Then.ASK, when)], tool, ADA, text.encode())
    assert bool(ruling.problem) == (ruling.then is Then.DENY)
    return ruling.problem or ruling.then is Then.ASK
