"""Finds where a Repo's stricter override binds nobody, since a Session elsewhere in the Workspace gets a wider one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from django.db.models import Q

from installations.models import Installation, ToolPin
from installations.scoping.places import installations_by_place
from installations.scoping.visibility import installations
from installations.tools.access import ToolLimits
from installations.tools.versions import TOOL
from installations.users.access import users_among
from policy.call_rules.deciding import names_tool
from policy.call_rules.facts import ToolFacts
from policy.call_rules.rules import Rule, Then, stored_rules, strictness_of
from workspaces.models import Membership, Repo, Workspace

Scope = Installation.Scope
# For each override. Every Repo of a Workspace may have its own Installation of the same server.
MAX_WIDER = 3


@dataclass(frozen=True)
class Sidestep:
    # None if the Repo has just turned the wider Installation off.
    override: Installation | None
    wider: Installation
    # What the override has and the wider one lacks, such as "fewer allowed tools".
    differences: list[str]
    # How many of the Workspace's members may use the wider one. None if it is for everyone, as they all may.
    members: int | None

    @property
    def whose(self) -> str:
        """Tells the wider Installation from the override, which often has the same name."""
        owners = {Scope.REPOS: "that Repo's", Scope.WORKSPACE: "the Workspace's", Scope.GLOBAL: "the global"}
        return owners[Scope(self.wider.scope)]

    @property
    def what_differs(self) -> str:
        return " and ".join(filter(None, [", ".join(self.differences[:-1]), *self.differences[-1:]]))

    @property
    def place(self) -> str:
        """Where a Session gets the wider Installation."""
        return "another Repo" if self.wider.scope == Scope.REPOS else "the Workspace"


def sidesteps_on(repo: Repo) -> list[Sidestep]:
    by_place = installations_by_place([repo, repo.workspace])
    overrides = [each for each in by_place[repo] if each.scope == Scope.REPOS]
    elsewhere = [each for each in [*by_place[repo.workspace], *_siblings(overrides)] if each not in by_place[repo]]
    comparison = _Comparison(repo.workspace, overrides, elsewhere)
    found = [each for override in overrides for each in comparison.sidesteps_of(override)]
    told, taken_over = {each.wider for each in found}, {each.qualifier for each in overrides}
    for wider in elsewhere:
        is_turned_off = wider.scope != Scope.REPOS and wider.qualifier not in taken_over
        if is_turned_off and wider not in told and (members := comparison.count_users(wider)) != 0:
            found.append(Sidestep(None, wider, [], members))
    return found


def sidesteps_of(override: Installation) -> list[Sidestep]:
    if override.scope != Scope.REPOS or override.workspace is None:
        return []
    repos, workspace = list(override.repos.all()), override.workspace
    by_place = installations_by_place([*repos, workspace])
    offered = [*by_place[workspace], *_siblings([override])]
    elsewhere = [each for each in offered if any(each not in by_place[repo] for repo in repos)]
    return _Comparison(workspace, [override], elsewhere).sidesteps_of(override)


def _siblings(overrides: Collection[Installation]) -> list[Installation]:
    """Other Repos' own Installations of the same servers."""
    alike = Q(
        workspace__in={each.workspace_id for each in overrides}, server__in={each.server_id for each in overrides}
    )
    on_a_repo = Installation.repos.through.objects.values("installation")
    return list(installations().filter(alike, scope=Scope.REPOS, pk__in=on_a_repo))


class _Comparison:
    """Compares overrides with the Installations that Sessions get elsewhere, in a fixed number of queries."""

    def __init__(self, workspace: Workspace, overrides: list[Installation], elsewhere: list[Installation]) -> None:
        self._elsewhere = elsewhere
        self._tools: dict[str, list[str]] = defaultdict(list)
        members = Membership.objects.filter(workspace=workspace, user__is_active=True).values_list("user", flat=True)
        self._named = users_among(members, [*overrides, *elsewhere] if elsewhere else [])
        servers = {each.server_id for each in overrides}
        alike = [each.pk for each in elsewhere if each.server_id in servers]
        pins = ToolPin.objects.filter(installation__in=alike, kind=TOOL).exclude(state=ToolPin.State.DECLINED)
        for server_id, name in pins.order_by().values_list("installation__server", "name").distinct():
            self._tools[server_id].append(name)

    def count_users(self, installation: Installation) -> int | None:
        return None if installation.is_for_everyone else len(self._named[installation.pk])

    def sidesteps_of(self, override: Installation) -> list[Sidestep]:
        found = (
            Sidestep(override, wider, differences, members)
            for wider in self._elsewhere
            if (members := self.count_users(wider)) != 0 and (differences := list(self._differences(override, wider)))
        )
        return list(islice(found, MAX_WIDER))

    def _differences(self, override: Installation, wider: Installation) -> Iterator[str]:
        takes_its_place = wider.scope != Scope.REPOS and wider.qualifier == override.qualifier
        if wider.server_id != override.server_id:
            if takes_its_place:
                yield "another server"
            return
        yield from _tighter_limits(override, wider, self._tools[wider.server_id])
        if not override.is_for_everyone and (wider.is_for_everyone or self._named[wider.pk] - self._named[override.pk]):
            yield "fewer people who may use it"
        # Two Repos that each have a key of their own are the usual case, and neither overrides the other.
        if wider.scope == Scope.REPOS:
            return
        if override.headers != wider.headers:
            yield "other plain headers"
        definition = override.server.definition
        if definition.auth_type != "none" and not (override.is_personal and wider.is_personal):
            yield "its own key" if definition.secrets else "its own account"


def _tighter_limits(override: Installation, wider: Installation, names: list[str]) -> Iterator[str]:
    own, other = ToolLimits.of(override, None), ToolLimits.of(wider, None)
    if own.allowed not in (None, other.allowed) and any(other.allows(each) and not own.allows(each) for each in names):
        yield "fewer allowed tools"
    if override.tools_only and not wider.tools_only:
        yield "no resources or prompts"
    if override.rules and override.rules != wider.rules:
        own_rules, other_rules = stored_rules(override.rules), stored_rules(wider.rules)
        shared = (each for each in names if own.allows(each) and other.allows(each))
        if any(_may_be_stricter(_rules_for(own_rules, each), _rules_for(other_rules, each)) for each in shared):
            yield "stricter rules"


def _rules_for(rules: Iterable[Rule], name: str) -> list[Rule]:
    """Those that can decide a call of the tool, without their patterns. The last has no condition."""
    found = []
    for rule in (each for each in rules if names_tool(each, ToolFacts(name, is_pinned=True))):
        found.append(Rule((), rule.then, rule.when, rule.approvers))
        if not rule.when:
            return found
    return [*found, Rule((), Then.ALLOW)]


def _may_be_stricter(own: list[Rule], other: list[Rule]) -> bool:
    """Conditions are compared as text, so two that differ count as if some call could tell them apart."""
    while own and other and own[0].when == other[0].when:
        if strictness_of(own[0]) > strictness_of(other[0]):
            return True
        own, other = own[1:], other[1:]
    return bool(own and other) and max(map(strictness_of, own)) > min(map(strictness_of, other))
