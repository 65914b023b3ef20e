"""Explains whether an Installation's secrets may go to its server from one Repo's Sessions, and why."""

from __future__ import annotations

from dataclasses import dataclass, replace

from formats.text import counted
from installations.health.readiness import Readiness
from installations.models import Installation
from installations.policy.declared_traffic import secret_references
from installations.scoping.repo_installations import installations_to_pin
from installations.users.access import may_use, why_closed
from policy.failures.denial import Code
from policy.release_rules.patterns import clean_release
from policy.release_rules.traffic_decision import Finding, evaluate
from sessions.overridden_installations import SessionsStillUsing, sessions_still_using
from workspaces.models import Repo, User
from workspaces.permissions import Action, require

_FOUND_ON_DIALLING = (Code.NOT_APPROVED, Code.IDENTITY_MISMATCH)


@dataclass(frozen=True)
class Explanation:
    findings: list[Finding]
    # The secret references that the findings are about.
    secrets: tuple[str, ...]
    # The running Sessions that have kept the Installation since a nearer one took over its qualifier.
    still_using: SessionsStillUsing | None

    @property
    def allowed(self) -> bool:
        return all(finding.passed for finding in self.findings)

    @property
    def still_used_by(self) -> int:
        return self.still_using.sessions if self.still_using else 0


def explain_release(installation: Installation, repo: Repo, secret: str = "", *, viewer: User) -> Explanation:
    """Runs the Gateway's own decision. `secret` is one reference; by default, all that the server declares count."""
    require(viewer, Action.SEE, repo.workspace_id)
    still_using = sessions_still_using(repo, viewer=viewer).get(installation.pk)
    definition = installation.server.definition
    readiness = Readiness([installation])
    traffic = readiness.traffic(installation, definition, repo.workspace_id, viewer.pk)
    gets_it = installation in installations_to_pin(repo.workspace_id, repo)
    sentence = f"Sessions on {repo} {'get' if gets_it else 'do not get'} {installation}."
    if still_using:
        sentence = (
            f"New Sessions on {repo} do not get {installation}, "
            f"but it is still used by {counted(still_using.sessions, 'running Session')}, until a restart."
        )
    findings = [Finding(gets_it or still_using is not None, sentence, Code.NOT_INSTALLED)]
    if not installation.is_for_everyone:
        is_user = may_use(installation, viewer)
        sentence = f"{installation} is only for some members and groups, and {viewer} is among them."
        findings.append(
            Finding(is_user, sentence if is_user else why_closed(installation, str(viewer)), Code.NOT_INSTALLED)
        )
    for reference in clean_release([secret], "secret"):
        if reference not in traffic.secrets:
            sentence = f"{reference} is not a secret of {installation}, and goes only where it was entered for."
            findings.append(Finding(False, sentence, Code.NOT_RELEASED))
        traffic = replace(traffic, secrets=(reference,))
    findings += evaluate(readiness.policies.get(definition.origin), traffic)
    # An address and a certificate are judged only when connecting, so their verdict comes from the last check.
    is_settled = installation.checks_done == installation.checks_asked
    if is_settled and installation.check_code in _FOUND_ON_DIALLING and not readiness.obstacles(installation):
        sentence = f"At the Hub's last check: {installation.check_problem}"
        findings.append(Finding(False, sentence, Code(installation.check_code)))
    secrets = (secret,) if secret else secret_references(installation.server_id, definition)
    return Explanation(findings, secrets, still_using)
