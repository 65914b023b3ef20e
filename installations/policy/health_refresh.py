"""Refreshes the stored health of Installations after a change of policy, a batch at a time.

The Gateway and an Installation's status read the policy itself, so both follow a change at once. Only the lists that
filter on the stored result, and the checks, wait for the later batches.
"""

from __future__ import annotations

from django.db.models import F, QuerySet

from core.changes import change
from core.jobs import enqueue
from installations.health.checks import refresh_health
from installations.models import Installation
from installations.scoping.visibility import installations
from policy.models import Endpoint

BATCH_SIZE = 100


def installations_under(*, origin: str = "", tier: str = "") -> QuerySet[Installation]:
    """The Installations at one origin, or at any Endpoint of one tier."""
    if origin:
        return installations().filter(server__current__origin=origin)
    return installations().filter(server__current__origin__in=Endpoint.objects.filter(tier=tier).values("origin"))


def start_refresh(*, origin: str = "", tier: str = "", check_all: bool = False) -> None:
    """The last step of a change of policy. Broken Installations are checked again, or all with `check_all`."""
    affected = installations_under(origin=origin, tier=tier)
    # From this commit on they show as being checked, and a check that began under the old policy no longer counts.
    (affected if check_all else affected.exclude(check_code="")).update(checks_asked=F("checks_asked") + 1)
    refresh_next_batch(origin=origin, tier=tier, after_server="")


@change()
def refresh_next_batch(*, origin: str, tier: str, after_server: str) -> None:
    """Refreshes about BATCH_SIZE Installations, and queues a job for the rest.

    A batch ends with a whole server, because operators get one notice for all Installations of a server.
    """
    remaining = installations_under(origin=origin, tier=tier).filter(server__gt=after_server)
    if last := remaining.order_by("server_id").values_list("server", flat=True)[BATCH_SIZE - 1 :].first():
        remaining = remaining.filter(server__lte=last)
        enqueue("installations.refresh_health", origin=origin, tier=tier, after_server=last)
    refresh_health(list(remaining))
