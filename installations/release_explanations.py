"""May this secret go to this server from this Repo, and why?"""

from __future__ import annotations

from dataclasses import replace

from formats.text import counted
from installations.health.readiness import Readiness
from installations.models import Installation
from installations.scopes import in_use
from policy.denial import Code
from policy.patterns import clean_release
from policy.traffic_decision import Finding, evaluate
from workspaces.access import Action, require
from workspaces.models import Repo, User

_FOUND_ON_DIALLING = (Code.NOT_APPROVED, Code.IDENTITY_MISMATCH)


def explain_release(
    installation: Installation, repo: Repo, secret: str = "", *, still_using: int = 0, viewer: User
) -> list[Finding]:
    """The verdicts of the Gateway's own decision.

    `secret` is a reference; by default, all that the server declares. `still_using` counts the running Sessions that
    have kept the Installation since a nearer one took over its qualifier.
    """
    require(viewer, Action.SEE, repo.workspace_id)
    definition = installation.server.definition
    readiness = Readiness([installation])
    use = readiness.use(installation, definition, repo.workspace_id, viewer.pk)
    gets_it = installation in in_use(repo.workspace_id, repo)
    sentence = f"Sessions on {repo} {'get' if gets_it else 'do not get'} {installation}."
    if still_using:
        sentence = (
            f"New Sessions on {repo} do not get {installation}, "
            f"but it is still used by {counted(still_using, 'running Session')}, until a restart."
        )
    findings = [Finding(gets_it or still_using > 0, sentence, Code.NOT_INSTALLED)]
    for reference in clean_release([secret], "secret"):
        if reference not in use.secrets:
            sentence = f"{reference} is not a secret of {installation}, and goes only where it was entered for."
            findings.append(Finding(False, sentence, Code.NOT_RELEASED))
        use = replace(use, secrets=(reference,))
    findings += evaluate(readiness.policies.get(definition.origin), use)
    # An address and a certificate are judged only on dialling, so the last check speaks for them.
    is_settled = installation.checks_done == installation.checks_asked
    if is_settled and installation.check_code in _FOUND_ON_DIALLING and not readiness.obstacles(installation):
        sentence = f"At the Hub's last check: {installation.check_problem}"
        findings.append(Finding(False, sentence, Code(installation.check_code)))
    return findings
