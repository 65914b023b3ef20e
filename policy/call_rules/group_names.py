"""Finds the groups that a condition asks about, so that renaming or deleting one can say which rules it affects."""

from __future__ import annotations

import re
from dataclasses import dataclass

# A plain string that is tested with `in groups`; any other string; or `groups` used in another way.
_PARTS = re.compile(
    r"""(?P<joined>\+\s*)?(?P<quote>["'])(?P<name>(?:(?!(?P=quote))[^\\])+)(?P=quote)\s*in\s+groups\b"""
    r"""|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
    r"""|(?<![\w.])(?P<other>groups)\b"""
)


@dataclass(frozen=True)
class GroupsRead:
    # Those that it tests as `"sre" in groups`.
    names: frozenset[str]
    # Whether it also reads `groups` in a way that could depend on any name.
    may_read_others: bool


def groups_read_by(condition: str) -> GroupsRead:
    parts = list(_PARTS.finditer(condition)) if "groups" in condition else []
    names = frozenset(part["name"] for part in parts if part["name"] and not part["joined"])
    return GroupsRead(names, any(part["other"] or part["joined"] for part in parts))
