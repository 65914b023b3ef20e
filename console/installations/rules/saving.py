"""Saves rules that a page worked out from the stored ones, which is too slow to do under the global lock."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from core.changes import change
from formats.refusal import Conflict
from installations.editing.install import change_installation
from installations.models import Installation
from installations.scoping.visibility import fresh_installation
from policy.call_rules.rules import Approvers, Rule, stored_rules
from workspaces.models import User


@change()
def replace_rules(as_read: Installation, rules: Sequence[Rule], *, actor: User) -> None:
    if fresh_installation(as_read).rules != as_read.rules:
        raise Conflict("Nothing was saved: someone else changed the rules just now. Save again.", code="stale")
    change_installation(as_read, rules=to_store(as_read, rules), actor=actor)


def to_store(installation: Installation, rules: Sequence[Rule]) -> list[dict[str, Any]]:
    """A rule that is stored already keeps the fields that it was given with."""
    stored = dict(zip(stored_rules(installation.rules), installation.rules, strict=True))
    return [stored.get(rule) or _fields(rule) for rule in rules]


def _fields(rule: Rule) -> dict[str, Any]:
    when = {"when": rule.when} if rule.when else {}
    approvers = {"approvers": rule.approvers.value} if rule.approvers is not Approvers.MEMBER else {}
    return {"tools": list(rule.tools), **when, "then": rule.then.value, **approvers}
