"""What a client would get on a Repo or Workspace, as the consent page shows it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from core.changes import change
from core.confirmations import fingerprint_of
from formats.refusal import Conflict
from installations.health.readiness import Readiness
from installations.health.status import State, Status
from installations.models import Installation
from installations.scoping.places import Place, installations_by_place, workspace_id_of
from installations.tools.costs import ToolCost, ToolCosts
from installations.users.access import closed_to
from policy.call_rules.narrowing import WIDE, Narrowing
from policy.failures.denial import Code
from sessions.clients.authorizing import AuthorizationRequest, Terms, allow
from workspaces.models import User


@dataclass(frozen=True)
class Offer:
    place: Place
    installations: list[Installation]
    cost: ToolCost
    fingerprint: str


@dataclass(frozen=True)
class OfferedServer:
    installation: Installation
    status: Status
    cost: ToolCost


class Offers:
    """The offers of some places, in a fixed number of queries."""

    def __init__(
        self, asked: AuthorizationRequest, places: Collection[Place], member: User, narrowing: Narrowing = WIDE
    ) -> None:
        installed = _open_to(member, places, asked)
        self.before_narrowing = {place: list(some) for place, some in installed.items()}
        # Of the place as a whole, so that a change of narrowing does not outdate the rows on the page.
        fingerprints = {place: _fingerprint(asked, place, some) for place, some in installed.items()}
        for some in installed.values():
            some[:] = [each for each in some if narrowing.reaches(each.qualifier)]
        self._member = member
        self._costs = ToolCosts((each for some in installed.values() for each in some), member, narrowing)
        self.by_place = {
            place: Offer(place, some, self._costs.total(some, workspace_id_of(place)), fingerprints[place])
            for place, some in installed.items()
        }

    def servers(self, place: Place) -> list[OfferedServer]:
        installations, workspace_id = self.by_place[place].installations, workspace_id_of(place)
        readiness = Readiness(installations, member_id=self._member.pk)

        def status(installation: Installation) -> Status:
            # A global Installation's Endpoint may be closed to this Workspace, which its own status does not show.
            obstacles = readiness.obstacles(installation, None, workspace_id, self._member.pk)
            if obstacles and obstacles[0].code == Code.NOT_APPROVED:
                return Status(State.NEEDS_APPROVAL, list(map(str, obstacles)))
            return readiness.status(installation, self._member.pk)

        return [OfferedServer(each, status(each), self._costs.of(each, workspace_id)) for each in installations]


@change()
def allow_as_shown(asked: AuthorizationRequest, place: Place, terms: Terms, *, shown: str | None, actor: User) -> str:
    """Like `allow`, unless the place's servers are no longer those of the offer whose fingerprint is `shown`."""
    installations = _open_to(actor, [place], asked)[place]
    if shown is not None and shown != _fingerprint(asked, place, installations):
        raise Conflict(f"Nothing was allowed: what it would get on {place} has changed. Look again.", code="stale")
    return allow(asked, place, terms, actor=actor)


def _open_to(member: User, places: Collection[Place], asked: AuthorizationRequest) -> dict[Place, list[Installation]]:
    installed = installations_by_place(places, asked.qualifier)
    closed = closed_to(member.pk, {each for some in installed.values() for each in some})
    return {place: [each for each in some if each.pk not in closed] for place, some in installed.items()}


def _fingerprint(asked: AuthorizationRequest, place: Place, installations: list[Installation]) -> str:
    return fingerprint_of([asked.client.name, place.name, place.pk, [each.pk for each in installations]])[:24]
