"""Tries a sample call with the Gateway's own code, and says what each step makes of it. Nothing is sent or stored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace

from formats.json_files import decode_json
from formats.refusal import Refusal
from formats.text import clean_name
from installations.health.readiness import Readiness
from installations.models import Installation
from installations.rules.descriptions import describe_rule
from installations.rules.saving import clean_rules
from installations.scoping.repo_installations import installations_to_pin
from installations.tools.access import ToolAccess, load_tool_access
from installations.tools.pinned_facts import pinned_definitions
from installations.tools.versions import MAX_NAME_LENGTH
from installations.users.access import may_use, why_closed
from policy.call_rules.arguments import MAX_ARGUMENT_BYTES, Unjudgeable, read_arguments
from policy.call_rules.deciding import Ruling, decide, names_tool
from policy.call_rules.facts import CallerFacts, ToolFacts
from policy.call_rules.rules import Approvers, Rule, Then, stored_rules
from workspaces.models import Repo, User
from workspaces.permissions import Action, Permissions, require


@dataclass(frozen=True)
class Step:
    # False if the call ends here.
    passed: bool
    sentence: str
    # The number of the rule that it is about, if it is about one.
    rule: int = 0


@dataclass(frozen=True)
class Sample:
    # Denied by no rule, if the call would end before the rules. The steps still say what those would do.
    ruling: Ruling
    sentence: str
    steps: list[Step]


def try_sample(
    installation: Installation,
    tool: str,
    arguments: str,
    member: User,
    repo: Repo | None,
    *,
    viewer: User,
    rules: object = None,
) -> Sample:
    """For a new Session of the member that is not narrowed. `arguments` is JSON; `rules` replace the stored ones."""
    # Whoever is denied may find out why. Another member's groups and pins are for maintainers.
    is_own_call = member == viewer and rules is None
    require(viewer, Action.SEE if is_own_call else Action.MANAGE_INSTALLATIONS, installation.workspace_id)
    name, text = clean_name(tool, "The tool's name", field="tool", limit=MAX_NAME_LENGTH), _json_text(arguments)
    if rules is not None:
        installation = copy(installation)
        installation.rules = clean_rules(installation, rules)
    tried = stored_rules(installation.rules)
    workspace_id = repo.workspace_id if repo else installation.workspace_id
    if not Permissions.of(member).may(Action.START_SESSION, workspace_id):
        raise Refusal(f"{member} is not a member of this Workspace.", field="member")

    readiness = Readiness([installation], member_id=member.pk)
    access = _access(installation, member, readiness)
    steps = list(_steps_of_access(installation, member, repo, workspace_id, readiness))
    facts = ToolFacts(name)
    if access:
        definitions = pinned_definitions(
            installation.pk, access.facts.hashes.get(access.facts.pinned_spelling(name), ())
        )
        facts = replace(access.facts.of(name), definitions=definitions)
        steps += _steps_of_tool(access, facts)
    refused = next((step for step in steps if not step.passed), None)

    caller = CallerFacts(
        member.username, tuple(member.groups.values_list("name", flat=True)), repo.name if repo else ""
    )
    ruling = _as_a_person_could_judge(decide(tried, facts, caller, text), text)
    steps += _steps_of_rules(tried, facts, ruling)
    if refused:
        return Sample(Ruling(Then.DENY), f"The call is refused before the rules. {refused.sentence}", steps)
    return Sample(ruling, _outcome(ruling, member), steps)


def _json_text(arguments: str) -> bytes:
    """Only its syntax is checked here: what the Gateway makes of repeated keys is worth trying."""
    text = arguments.strip().encode(errors="backslashreplace")
    try:
        is_object = not text or len(text) > MAX_ARGUMENT_BYTES or isinstance(decode_json(text), dict | None)
    except Refusal as refusal:
        raise Refusal(*refusal.problems, field="arguments") from None
    if not is_object:
        raise Refusal('The arguments must be a JSON object, such as {"branch": "main"}.', field="arguments")
    return text


def _access(installation: Installation, member: User, readiness: Readiness) -> ToolAccess | None:
    """None if the server has no Endpoint, and so no pins."""
    definition = installation.server.definition
    if not (policy := readiness.policies.get(definition.origin)):
        return None
    own = readiness.accounts.get((installation.pk, member.pk)) if installation.is_personal else None
    account = own or readiness.accounts.get((installation.pk, None))
    return load_tool_access(installation, account, definition.url, policy)


def _steps_of_access(
    installation: Installation, member: User, repo: Repo | None, workspace_id: int | None, readiness: Readiness
) -> Iterator[Step]:
    if repo:
        gets_it = installation in installations_to_pin(repo.workspace_id, repo)
        yield Step(gets_it, f"New Sessions on {repo} {'get' if gets_it else 'do not get'} {installation}.")
    if may_use(installation, member):
        yield Step(True, f"{member} may use {installation}.")
    else:
        yield Step(False, why_closed(installation, member.username))
    obstacles = readiness.obstacles(installation, None, workspace_id, member.pk)
    if obstacles and not readiness.may_go_without_account(installation, None, workspace_id, member.pk):
        yield Step(False, obstacles[0].sentence)


def _steps_of_tool(access: ToolAccess, tool: ToolFacts) -> Iterator[Step]:
    if not access.limits.allows(tool.name):
        yield Step(False, access.why_not(tool.name, "").sentence)
        return
    yield Step(True, f"{tool.name} is among the allowed tools.")
    if access.is_pinned and not access.may_call(tool.name, ""):
        yield Step(False, access.why_not(tool.name, "").sentence)
    elif tool.is_pinned:
        kind = "read-only" if tool.read_only else "destructive" if tool.destructive else "not destructive"
        yield Step(True, f"{tool.name} is approved, and pinned as {kind}.")
    else:
        yield Step(True, f"{tool.name} has no approved pin yet, so it counts as destructive.")


def _as_a_person_could_judge(ruling: Ruling, arguments: bytes) -> Ruling:
    """The Gateway asks nobody about arguments that a server could read differently."""
    try:
        if ruling.then is Then.ASK:
            read_arguments(arguments)
    except Unjudgeable as problem:
        return Ruling(Then.DENY, ruling.number, problem=str(problem))
    return ruling


def _steps_of_rules(rules: Sequence[Rule], tool: ToolFacts, ruling: Ruling) -> Iterator[Step]:
    for number, rule in enumerate(rules[: ruling.number or None], 1):
        if number == ruling.number:
            verdict = f"denies the call, because {ruling.problem}" if ruling.problem else "matches, and decides"
        elif names_tool(rule, tool):
            verdict = "does not match: its condition is false"
        else:
            verdict = f"is not about {tool.name}"
        passed = number != ruling.number or ruling.then is not Then.DENY
        yield Step(passed, f"Rule {number} ({describe_rule(rule)}) {verdict}.", number)


def _outcome(ruling: Ruling, member: User) -> str:
    if not ruling.number:
        return "No rule matches, so the call is allowed."
    if ruling.then is Then.ASK:
        is_members = ruling.approvers is Approvers.MEMBER and not member.is_service_account
        return f"Rule {ruling.number} holds the call until {member if is_members else 'a maintainer'} says yes."
    verb, because = (
        "allows" if ruling.then is Then.ALLOW else "denies",
        ruling.problem and f", because {ruling.problem}",
    )
    return f"Rule {ruling.number} {verb} the call{because}."
