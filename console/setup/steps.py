"""The list of steps on a Setup's page. A step is ticked only once nothing about it waits."""

from __future__ import annotations

from dataclasses import dataclass

from formats.manifests.definition import Definition
from installations.health.status import State
from installations.models import Installation
from installations.setup.progress import Progress
from packages.models import Server


@dataclass(frozen=True)
class Step:
    title: str
    is_done: bool
    # What it waits for, if that is known.
    problems: list[str]


def steps_of(progress: Progress, server: Server) -> list[Step]:
    definition, status, installation = server.definition, progress.status, progress.installation
    has_credentials, for_operator = progress.has_credentials, progress.for_operator
    subject = "Its build" if definition.program else definition.origin
    approved = f"{subject} is approved{', and its credentials are released' if has_credentials else ''}"
    to_approve = f"An operator approves it{', and releases its credentials' if has_credentials else ''}"
    installed = "Installed" if installation else "A maintainer installs it"
    steps = [
        Step(to_approve if for_operator else approved, not for_operator, for_operator),
        Step(f"{installed} on {progress.place}", installation is not None, []),
    ]
    problems = [each for each in progress.problems if each not in for_operator]
    if has_credentials:
        is_done = installation is not None and not progress.needs_credential
        is_personal = (installation or progress.setup).accounts == Installation.Accounts.PERSONAL
        steps.append(Step(_credential_title(definition, is_done, is_personal), is_done, [] if is_done else problems))
        problems = problems if is_done else []
    is_listed = status is not None and status.state == State.READY
    return [
        *steps,
        Step("The Hub has listed its tools" if is_listed else "The Hub lists its tools", is_listed, problems),
    ]


def _credential_title(definition: Definition, is_done: bool, is_personal: bool) -> str:
    if definition.auth_type == "oauth":
        return "An account is connected" if is_done else "Someone connects an account"
    if is_personal and definition.secrets:
        return "Your own key is entered" if is_done else "You enter your own key, as each member does"
    return "Its credentials are entered" if is_done else "A maintainer enters its credentials"
