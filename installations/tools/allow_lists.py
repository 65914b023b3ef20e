"""Checks an Installation's list of allowed tools, and warns of patterns that match no tool."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from django.db.models import Q

from formats.refusal import Refusal
from installations.models import Installation, Sighting, ToolPin
from policy.release_rules.patterns import clean_patterns, unmatched
from workspaces.models import User
from workspaces.permissions import Action, Permissions


def clean_allowed_tools(installation: Installation, patterns: list[str] | None) -> list[str] | None:
    """Checks a new list. The stored list is not checked again, so that an old entry blocks no other change."""
    if patterns is None or patterns == installation.allowed_tools:
        return patterns
    known = tool_names([installation])[installation.pk] if installation.pk else set()
    return clean_patterns(patterns, "allowed_tools", known=known, qualifier=installation.qualifier)


def pattern_warnings(installations: Collection[Installation], *, viewer: User | None = None) -> dict[int, list[str]]:
    """By Installation, a sentence for each pattern that matches no tool. A viewer must maintain it to get any."""
    permissions = viewer and Permissions.of(viewer)
    managed = [
        each
        for each in installations
        if not permissions or permissions.may(Action.MANAGE_INSTALLATIONS, each.workspace_id)
    ]
    names = tool_names(managed)
    return {each.pk: [] for each in installations} | {each.pk: _warnings(each, names[each.pk]) for each in managed}


def _warnings(installation: Installation, names: set[str]) -> list[str]:
    warnings = []
    for each in unmatched(installation.allowed_tools or (), names):
        # Until the tools have been listed, only an entry that could not be saved today is known to be wrong.
        sentences = [each.sentence()] if names else []
        try:
            clean_patterns(["*", each.pattern], "allowed_tools", known=names, qualifier=installation.qualifier)
        except Refusal as refusal:
            sentences += refusal.problems
        warnings += [" ".join(sentences)] if sentences else []
    return warnings


def tool_names(installations: Collection[Installation]) -> dict[int, set[str]]:
    names: dict[int, set[str]] = defaultdict(set)
    shown = Sighting.objects.filter(account__installation__in=installations, is_current=True).values("sha256")
    is_offered = Q(sha256__in=shown) | Q(only_sessions=True)
    pins = ToolPin.objects.filter(is_offered, installation__in=installations, kind=ToolPin.Kind.TOOL)
    for pk, name in pins.values_list("installation", "name"):
        names[pk].add(name)
    return names
