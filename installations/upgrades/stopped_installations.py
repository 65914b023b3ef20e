"""Which Installations a new definition of their server would stop, judged as the Gateway will judge them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace

from core.tokens import digest
from formats.hosted.origins import origin_label
from formats.manifests.definition import Definition
from formats.text import counted
from installations.credentials.stored_values import OwnValueNeeded
from installations.health.readiness import Readiness
from installations.models import Installation
from installations.policy.approval_problems import address_problem
from installations.scoping.visibility import installations
from installations.upgrades.resealing import moved_slots
from packages.catalogue import build_next_revision
from packages.models import Server
from policy.failures.denial import Code, Denial
from workspaces.models import Secret, Workspace


@dataclass(frozen=True)
class StoppageCause:
    # What the Gateway will answer.
    code: str
    problem: str
    # `operator`, `maintainer`, or `member`: each for their own account.
    mended_by: str

    @property
    def who(self) -> str:
        return {"operator": "An operator", "maintainer": "A maintainer", "member": "Each member"}[self.mended_by]


@dataclass(frozen=True)
class Stoppage:
    installation: Installation
    causes: list[StoppageCause]


def stoppages(server: Server, new: Definition) -> list[Stoppage]:
    """Lists only the causes that the new definition brings, and that can be known without dialling."""
    old = server.definition
    if replace(new, display_name=old.display_name, description=old.description, icon=old.icon) == old:
        return []
    if not (affected := list(installations().filter(server=server))):
        return []
    proposed = build_next_revision(server.pk, server.revision, new, "", "", "", actor="")
    readiness = Readiness(affected, [proposed])
    # Putting a plugin's version in use hands the secrets that it names to the Gateway.
    named = Secret.objects.filter(workspace=server.workspace_id, name__in=new.variables)
    readiness.secrets |= {(secret.workspace_id, secret.name): secret for secret in named}
    readiness.values.assume_moved(moved_slots(old, new))
    shut_out = _workspaces_shut_out(readiness, old.origin, new.origin)

    upgraded = copy(server)
    upgraded.current = proposed

    found = []
    for installation in affected:
        afterwards = copy(installation)
        afterwards.server = upgraded
        known = {denial.sentence for denial in _denials(readiness, installation)}
        denials = [denial for denial in _denials(readiness, afterwards) if denial.sentence not in known]
        if installation.workspace_id is None:
            denials += shut_out
        if denials:
            found.append(Stoppage(installation, [_cause(installation, denial) for denial in denials]))
    return found


def stoppage_digests(stops: Iterable[Stoppage]) -> list[str]:
    """A short digest of each cause, for a preview's fingerprint."""
    return sorted(digest(f"{each.installation.pk} {cause.problem}")[:16] for each in stops for cause in each.causes)


def _denials(readiness: Readiness, installation: Installation) -> Iterator[Denial]:
    definition = installation.server.definition
    origin, label = definition.origin, origin_label(definition.origin)
    yield from readiness.obstacles(installation)
    if (policy := readiness.policies.get(origin)) is None:
        if definition.program:
            # A build's secrets are released as it is approved.
            return
        # The Gateway says this only once there is an Endpoint, but approving alone would not be enough.
        for secret in readiness.traffic(installation, definition, None, None).secrets:
            yield Denial(Code.NOT_RELEASED, f"Nothing releases {secret} to {label}: an operator must add a rule.")
        return
    if policy.tools is not None:
        yield Denial(Code.TOOL_DENIED, f"The Endpoint {label} allows only the tools {', '.join(policy.tools)}.")
    may_be_private = readiness.endpoints[origin].allows_private
    if not definition.program and (problem := address_problem(origin, may_be_private=may_be_private)):
        yield Denial(Code.NOT_APPROVED, problem)


def _workspaces_shut_out(readiness: Readiness, old_origin: str, new_origin: str) -> list[Denial]:
    """A global Installation is judged for each Session's Workspace, so it can stop for some and not for others."""
    old, new = readiness.policies.get(old_origin), readiness.policies.get(new_origin)
    if old is None or new is None or not new.workspace_ids:
        return []
    served = (
        Workspace.objects.all() if old.workspace_ids is None else Workspace.objects.filter(pk__in=old.workspace_ids)
    )
    lost = served.exclude(pk__in=new.workspace_ids).count()
    sentence = f"The Endpoint {new.label} does not list {counted(lost, 'Workspace')} that may use the server now."
    return [Denial(Code.NOT_APPROVED, sentence)] if lost else []


def _cause(installation: Installation, denial: Denial) -> StoppageCause:
    if isinstance(denial, OwnValueNeeded) or (denial.code == Code.NEEDS_CONNECTION and installation.is_personal):
        return StoppageCause(denial.code, denial.sentence, "member")
    is_maintainers = denial.code in (Code.NEEDS_VALUE, Code.NEEDS_CONNECTION) and installation.workspace_id is not None
    return StoppageCause(denial.code, denial.sentence, "maintainer" if is_maintainers else "operator")
