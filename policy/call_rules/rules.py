"""A Rule: one line on an Installation that allows, denies or asks about calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

MAX_RULES = 100


class Then(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class Approvers(StrEnum):
    MEMBER = "member"
    MAINTAINERS = "maintainers"


@dataclass(frozen=True, slots=True)
class Rule:
    # Patterns over the server's own names for its tools.
    tools: tuple[str, ...]
    then: Then
    # A condition in CEL. Empty if the rule has none.
    when: str = ""
    approvers: Approvers = Approvers.MEMBER


def stored_rules(stored: Iterable[Mapping[str, Any]]) -> tuple[Rule, ...]:
    """For rules that were checked when they were saved."""
    return tuple(map(_stored_rule, stored))


def _stored_rule(fields: Mapping[str, Any]) -> Rule:
    when, approvers = fields.get("when") or "", Approvers(fields.get("approvers") or Approvers.MEMBER)
    return Rule(tuple(fields["tools"]), Then(fields["then"]), when if when.strip() else "", approvers)


class Outcome(Protocol):
    """A rule, or what rules come to for a call or a tool."""

    @property
    def then(self) -> Then: ...

    @property
    def approvers(self) -> Approvers: ...


def strictness_of(outcome: Outcome) -> tuple[int, bool]:
    """Sorts from allowing, through asking the member and then maintainers, to denying."""
    asks_maintainers = outcome.then is Then.ASK and outcome.approvers is Approvers.MAINTAINERS
    return (Then.ALLOW, Then.ASK, Then.DENY).index(outcome.then), asks_maintainers
