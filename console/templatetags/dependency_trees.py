"""Gives pages the dependencies of a hosted server, which its definition names only by their lock's hash."""

from __future__ import annotations

from django import template

from formats.hosted.locks import LockedPackage
from formats.hosted.program import Program
from formats.hosted.tree_changes import TreeChange, tree_summary
from packages.hosted.locks import changes_in_tree, lock_of

register = template.Library()
register.filter(tree_summary)


@register.filter
def locked_packages(program: Program) -> tuple[LockedPackage, ...]:
    return lock_of(program).packages


@register.filter
def tree_changes_to(old: Program, new: Program) -> list[TreeChange]:
    return changes_in_tree(old, new)
