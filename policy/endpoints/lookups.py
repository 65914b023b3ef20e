"""Finds the Endpoints of origins. Changes to Endpoints are in installations.policy.changes."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from django.db.models import prefetch_related_objects

from core.tokens import digest
from formats.hosted.origins import hosted_origin
from policy.models import Endpoint, Tier


@lru_cache(maxsize=4096)
def origin_subject(origin: str) -> str:
    """The key of an origin in the Gateway's caches, whether or not the origin has an Endpoint."""
    return f"origin:{digest(origin)}"


def endpoints_at(origins: Iterable[str]) -> dict[str, Endpoint]:
    found = Endpoint.objects.filter(origin__in=set(origins)).select_related("tier")
    prefetch_related_objects([endpoint for endpoint in found if not endpoint.all_workspaces], "workspaces")
    return {endpoint.origin: endpoint for endpoint in found}


def endpoint_at(origin: str) -> Endpoint | None:
    return endpoints_at([origin]).get(origin)


def build_endpoints(server_id: str) -> list[Endpoint]:
    """The Endpoints of a hosted server's approved builds. Any other server has none."""
    found = Endpoint.objects.filter(origin__startswith=hosted_origin(server_id, "")).select_related("tier")
    return [endpoint for endpoint in found if endpoint.server_id == server_id]


def may_be_private(tier_name: str, *, endpoint_allows: bool) -> bool:
    """Whether an Endpoint that is saved with these choices may be at a private address."""
    return endpoint_allows and tier_name in Tier.objects.filter(private_addresses=True).values_list("name", flat=True)
