"""Makes a Setup's Installation, of the server as it was shown. What a Repo has already changes only by choice."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from formats.manifests.plain_headers import clashing_names
from formats.refusal import Conflict, Refusal
from installations.editing.install import Fields, default_qualifier, install
from installations.models import Installation
from installations.rules.presets import Preset, narrowed_by_preset
from installations.scoping.overlaps import may_take_over, overlapping
from installations.users.lists import users_taken_over
from packages.differences import changes
from packages.models import Server
from workspaces.models import User
from workspaces.teams.repos import find_or_create_repos

MAX_NAMED = 5


@dataclass(frozen=True)
class Choices:
    """What a person chose for an Installation."""

    fields: Fields
    # The names of more Repos, which are added to the Workspace if it lacks them.
    new_repos: Collection[str] = field(default_factory=list)
    # An inherited Installation of the same server, whose qualifier and restrictions the new one takes over.
    instead_of: Installation | None = None
    # Whether a Repo that already gets the server may get it a second time, under another qualifier.
    beside: bool = False


class Overlaps(Conflict):
    """A Repo already gets the server, and the person has not said what the new Installation is to do there."""

    code = "overlaps"

    def __init__(self, others: list[Installation], scope: str) -> None:
        named = ", ".join(f"{each} ({each.qualifier})" for each in others[:MAX_NAMED])
        question = (
            "Say whether the new Installation takes its place there, or agents get both."
            if any(may_take_over(scope, each) for each in others)
            else "Say that agents there get both, or install it elsewhere."
        )
        super().__init__(f"This server is already on there, as {named}. {question}", field="instead_of")


def install_as_chosen(server: Server, choices: Choices, *, actor: User) -> Installation:
    """One step of a change."""
    fields: Fields = {**choices.fields}
    scope, workspace = fields.get("scope", Installation.Scope.REPOS), fields.get("workspace")
    new_repos = find_or_create_repos(choices.new_repos, workspace, field="new_repos", actor=actor)
    repos = {*fields.get("repos", ()), *new_repos}
    others = overlapping(server.pk, scope, workspace, repos)
    if replaced := choices.instead_of:
        fields |= _taking_over(replaced, scope, fields, others)
    installation = install(server, **fields | {"repos": repos}, actor=actor)
    # After `install`, which checks the actor's right, and has more to say if a value was typed.
    refuse_unseen_changes(server, fields)
    # A nearer Installation with the same qualifier stays as it is.
    affected = [each for each in others if each.qualifier != installation.qualifier or may_take_over(scope, each)]
    if choices.beside:
        _refuse_taking_over(installation, others)
    elif affected and not replaced:
        raise Overlaps(affected, scope)
    return installation


def refuse_unseen_changes(server: Server, fields: Fields, *, since: str = "while you were looking") -> None:
    """Refuses if `revision` or `server_url` says that the person was shown another definition than the current one."""
    shown = server.revisions.filter(number=fields.get("revision") or server.revision.number).first()
    found = changes(shown.definition, server.definition) if shown else []
    # A server that was deleted and added again counts its Revisions from 1 again.
    if found or shown is None or fields.get("server_url") not in (None, server.url):
        what = f": {'; '.join(map(str, found[:MAX_NAMED]))}" if found else ""
        again = f"Check it again as it is now, at Revision {server.revision.number}."
        raise Conflict(f"{server} changed {since}{what}. {again}", code="stale")


def _taking_over(replaced: Installation, scope: str, fields: Fields, others: list[Installation]) -> Fields:
    if not (replaced in others and may_take_over(scope, replaced)):
        problem = f"The new Installation can take the place of {replaced} only on Repos that now inherit it."
        raise Refusal(problem, field="instead_of")
    for nearer in others:
        if nearer.qualifier == replaced.qualifier and may_take_over(nearer.scope, replaced):
            problem = f"Those Repos do not get {replaced}, because {nearer} in {nearer.workspace} has taken its place."
            raise Refusal(problem, field="instead_of")
    if fields.get("qualifier", "") not in ("", replaced.qualifier):
        problem = f"To take the place of {replaced}, it keeps the qualifier {replaced.qualifier}: leave this empty."
        raise Refusal(problem, field="qualifier")
    # Another key must not quietly bring more tools, and a plain header may be what keeps the server read-only.
    given = fields.get("headers", {})
    kept = {name: value for name, value in replaced.headers.items() if not clashing_names([name], given)}
    users = fields.get("users")
    return {
        "qualifier": replaced.qualifier,
        "allowed_tools": replaced.allowed_tools,
        "tools_only": replaced.tools_only,
        "rules": narrowed_by_preset(replaced.rules, fields.get("preset") or Preset.EVERYTHING),
        "preset": "",
        "users": users_taken_over(replaced, fields.get("workspace")) if users is None else users,
        "accounts": fields.get("accounts", replaced.accounts),
        "headers": {**kept, **given},
    }


def _refuse_taking_over(installation: Installation, others: list[Installation]) -> None:
    if same := next((each for each in others if each.qualifier == installation.qualifier), None):
        example = default_qualifier(f"{same.qualifier[:60]} 2")
        problem = f"To stand beside {same}, it needs a qualifier other than {same.qualifier}, such as {example}."
        raise Refusal(problem, field="qualifier")
