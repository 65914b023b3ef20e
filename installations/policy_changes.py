"""Changing policy, together with what that means for the Installations under it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from django.db.models import Q, QuerySet

from core.changes import change
from installations.health.checks import AWAITING_APPROVAL, refresh_health
from installations.health.readiness import refuse_header_clashes, secret_references
from installations.models import Installation
from installations.oauth.issuers import drop_listed, unlisted_sentence
from installations.scopes import installations
from packages.catalogue import servers
from packages.models import Server
from policy import endpoints, tiers
from policy.models import Endpoint, Tier
from policy.patterns import first_match
from workspaces.models import User

HELD_BACK = Q(check_code__in=AWAITING_APPROVAL) | ~Q(unlisted_issuers="")


@change()
def save_endpoint(endpoint: Endpoint | None, changes: Mapping[str, Any], *, actor: User) -> Endpoint:
    """See policy.endpoints.save_endpoint for the changes."""
    endpoint = endpoints.save_endpoint(endpoint, changes, actor=actor)
    affected = _at([endpoint.origin])
    refuse_header_clashes(affected)
    drop_listed(affected, endpoint)
    refresh_health(affected, force_check=True)
    return endpoint


@change()
def approve_server(server: Server, changes: Mapping[str, Any], *, release: bool, actor: User) -> Endpoint:
    """The one-dialog approval: makes or changes the server's Endpoint and, if asked, releases its secrets there."""
    origin = server.definition.origin
    endpoint = Endpoint.objects.filter(origin=origin).first()
    patterns = list(endpoint.release) if endpoint else []
    if release:
        patterns += [ref for ref in secret_references(server.pk, server.definition) if not first_match(patterns, ref)]
    return save_endpoint(endpoint, {**changes, "origin": origin, "release": patterns}, actor=actor)


@change()
def delete_endpoint(endpoint: Endpoint, *, actor: User) -> None:
    endpoints.delete_endpoint(endpoint, actor=actor)
    refresh_health(_at([endpoint.origin]))


@change()
def save_tier(tier: Tier, changes: Mapping[str, Any], *, actor: User) -> None:
    had_private_addresses = Tier.objects.get(pk=tier.pk).private_addresses
    tiers.save_tier(tier, changes, actor=actor)
    affected = _at(list(tier.endpoints.values_list("origin", flat=True)))
    refresh_health(affected, force_check=tier.private_addresses != had_private_addresses)


def servers_awaiting_approval() -> QuerySet[Server]:
    """The requests to operators: no Endpoint yet, or an Installation that policy holds back."""
    held_back = Installation.objects.filter(HELD_BACK).values("server")
    return servers().filter(~Q(current__origin__in=Endpoint.objects.values("origin")) | Q(pk__in=held_back))


def why_held_back(installation: Installation) -> str:
    if installation.check_code in AWAITING_APPROVAL:
        return installation.check_problem
    return unlisted_sentence(installation.server.revision.origin, installation.unlisted_issuers.split())


def _at(origins: Collection[str]) -> list[Installation]:
    return list(installations().filter(server__current__origin__in=origins))
