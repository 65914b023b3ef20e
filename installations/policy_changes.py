"""The servers and Installations that policy holds back until an operator acts."""

from __future__ import annotations

from django.db.models import Q, QuerySet

from installations.health.checks import AWAITING_APPROVAL
from installations.models import Installation
from installations.oauth.issuers import unlisted_sentence
from packages.catalogue import servers
from packages.models import Server
from policy.models import Endpoint

HELD_BACK = Q(check_code__in=AWAITING_APPROVAL) | ~Q(unlisted_issuers="")


def servers_awaiting_approval() -> QuerySet[Server]:
    """Servers that have no Endpoint yet, or have an Installation that policy holds back."""
    held_back = Installation.objects.filter(HELD_BACK).values("server")
    return servers().filter(~Q(current__origin__in=Endpoint.objects.values("origin")) | Q(pk__in=held_back))


def why_held_back(installation: Installation) -> str:
    if installation.check_code in AWAITING_APPROVAL:
        return installation.check_problem
    return unlisted_sentence(installation.server.revision.origin, installation.unlisted_issuers.split())
