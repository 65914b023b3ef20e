"""How far a Setup has come, and what it waits for."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import assert_never
from uuid import UUID

from formats.manifests.definition import Definition
from installations.health.checks import AWAITING_APPROVAL
from installations.health.readiness import Readiness
from installations.health.status import State, Status
from installations.models import Installation, Setup, SetupState
from installations.models.setups import describe_place
from installations.oauth.issuers import waits_for_operator
from installations.policy.approval_problems import Approvals
from installations.scoping.visibility import installations
from installations.setup.lookups import revisions_asked_for
from packages.differences import Change, changes
from packages.models import Revision
from policy.failures.denial import Code


@dataclass(frozen=True)
class Progress:
    setup: Setup
    # Both are set once the server is installed.
    installation: Installation | None = None
    status: Status | None = None
    # What an operator must still do.
    for_operator: list[str] = field(default_factory=list)
    # Whether a value or an account is missing, or the server has refused it.
    needs_credential: bool = False
    # Set while a maintainer can grant it: the server's Revision when it was asked for.
    asked_for: Revision | None = None
    # Whether the server is sent any. It may have been offered OAuth that this Installation does not need.
    has_credentials: bool = False

    @property
    def state(self) -> SetupState:
        if self.setup.state == SetupState.REQUESTED and self.asked_for is None:
            return SetupState.DROPPED
        # An approval that was declined can be given later, and then the Installation is like any other.
        was_approved_later = self.installation is not None and not self.for_operator
        is_declined = self.setup.state == SetupState.DECLINED
        return SetupState.INSTALLED if is_declined and was_approved_later else self.setup.state

    @property
    def server_changes(self) -> list[Change]:
        """How the server of a waiting request differs from the one that was asked for."""
        server = self.setup.server
        return changes(self.asked_for.definition, server.definition) if self.asked_for and server else []

    @property
    def place(self) -> str:
        """Where it is installed, which a maintainer may have changed since it was asked for."""
        if (installation := self.installation) is None:
            return self.setup.place
        return describe_place(
            installation.scope, installation.workspace, [str(each) for each in installation.repos.all()]
        )

    @property
    def waits_for_approval(self) -> bool:
        """Whether it is a request that is installed, and that only an operator can still grant or decline."""
        return self.setup.is_request and self.setup.state == SetupState.INSTALLED and bool(self.for_operator)

    @property
    def works(self) -> bool:
        return self.status is not None and self.status.state == State.READY and not self.for_operator

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys([*self.for_operator, *(self.status.problems if self.status else [])]))

    @property
    def summary(self) -> str:
        """What became of the Setup, in a sentence or two."""
        setup, state = self.setup, self.state
        match state:
            case SetupState.REQUESTED:
                operator = ", and for an operator's approval" if self.for_operator else ""
                return f"It waits for a maintainer of {setup.workspace} to install it{operator}."
            case SetupState.INSTALLED | SetupState.MET:
                return f"{self._how_installed()} {self._how_it_is()}".strip()
            case SetupState.DECLINED:
                what = "to approve it" if self.installation else "it"
                return f"{setup.decided_by} declined {what}{f': {setup.reason}' if setup.reason else '.'}"
            case SetupState.WITHDRAWN:
                return f"{setup.decided_by} withdrew it."
            case SetupState.EXPIRED:
                return "Nobody answered it in time, so it has lapsed."
            case SetupState.DROPPED:
                return f"It lapsed when {setup.started_by} lost access to {setup.workspace}."
            case SetupState.REMOVED:
                return "It was installed, and that Installation has since been removed."
            case SetupState.SERVER_DELETED:
                return "Its server has been deleted."
            case _:
                assert_never(state)

    def _how_installed(self) -> str:
        setup = self.setup
        if setup.state == SetupState.MET:
            return f"It was met another way: {setup.decided_by} turned on {self.installation} there."
        was_granted = setup.state == SetupState.INSTALLED and setup.decided_by != str(setup.started_by)
        return f"{setup.decided_by} granted it." if was_granted else ""

    def _how_it_is(self) -> str:
        if self.works:
            return "It works."
        if self.for_operator:
            return "It waits for an operator."
        is_checking = self.status and self.status.state == State.CHECKING
        return "The Hub is checking it." if is_checking else "It is not ready yet."


def progress_of(setups: Collection[Setup], viewer_id: int | None) -> dict[UUID, Progress]:
    """For any number of Setups, in a fixed number of queries."""
    ids = [each.installation_id for each in setups if each.installation_id]
    installed = installations().select_related("override_request").in_bulk(ids)
    readiness = Readiness(installed.values(), member_id=viewer_id)
    approvals = Approvals([each.server for each in setups if each.server])
    asked_for = revisions_asked_for(setups)

    def progress(setup: Setup) -> Progress:
        if (server := setup.server) and (revision := asked_for.get(setup.pk)):
            problems = approvals.problems(server, setup.workspace_id)
            has_credentials = _has_credentials(server.definition)
            return Progress(setup, for_operator=problems, asked_for=revision, has_credentials=has_credentials)
        if (installation := installed.get(setup.installation_id)) is None:
            return Progress(setup)
        status = readiness.status(installation, viewer_id)
        obstacles = readiness.obstacles(installation, member_id=viewer_id)
        denied = [each.sentence for each in obstacles if each.code in AWAITING_APPROVAL]
        found = status.problems if status.failure in (*AWAITING_APPROVAL, Code.IDENTITY_MISMATCH) else []
        foreseen = approvals.address_problems(installation.server)
        for_operator = list(dict.fromkeys([*denied, *(found or foreseen), *waits_for_operator(installation)]))
        is_lacking = len(obstacles) > len(denied) and not status.has_header_clash
        needs_credential = is_lacking or status.failure == Code.CREDENTIAL_REFUSED
        has_credentials = _has_credentials(readiness.in_force(installation, installation.server.definition))
        return Progress(setup, installation, status, for_operator, needs_credential, has_credentials=has_credentials)

    return {setup.pk: progress(setup) for setup in setups}


def _has_credentials(definition: Definition) -> bool:
    return definition.auth_type != "none"
