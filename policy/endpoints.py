"""Approving, changing and withdrawing Endpoints.

Pages, admin and API go through installations.policy_changes, which also looks at the Installations again.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from django.db.models import prefetch_related_objects

from changelog.log import record
from core.changes import change, expire
from core.tokens import digest
from formats.refusal import Conflict, NotFound, Refusal
from policy import validators
from policy.change_descriptions import assign, difference
from policy.identity import endpoint_credentials
from policy.models import Endpoint, OnDrift, Tier
from policy.patterns import clean_patterns, clean_release
from workspaces.access import Action, require
from workspaces.models import User, Workspace

_CLEANERS: dict[str, validators.Cleaner] = {
    "release": clean_release,
    "plain_http": validators.flag,
    "issuers": validators.issuers,
    "ca_pem": validators.certificates,
    "spki_sha256": validators.pins,
    "auth": validators.one_of(*Endpoint.Auth.values),
    "auth_header": validators.header,
    "auth_issuer": validators.issuer,
    "auth_scopes": validators.scopes,
    "platform_token": validators.flag,
    "client_id": validators.plain_line,
    "paths": validators.paths,
    "tools": clean_patterns,
    "private_addresses": validators.flag,
    "global_installations": validators.flag,
    "on_drift": validators.one_of("", *OnDrift.values),
    **dict.fromkeys(validators.LIMIT_CEILINGS, validators.optional_limit),
}


@lru_cache(maxsize=4096)
def origin_subject(origin: str) -> str:
    """What the Gateway's caches know an origin by, whether or not it has an Endpoint."""
    return f"origin:{digest(origin)}"


def endpoints_at(origins: Iterable[str]) -> dict[str, Endpoint]:
    found = Endpoint.objects.filter(origin__in=set(origins)).select_related("tier")
    prefetch_related_objects([endpoint for endpoint in found if not endpoint.all_workspaces], "workspaces")
    return {endpoint.origin: endpoint for endpoint in found}


@change()
def save_endpoint(endpoint: Endpoint | None, changes: Mapping[str, Any], *, actor: User) -> Endpoint:
    """Approves a new Endpoint, given None, or changes one.

    `changes` holds any of the fields above, and `origin`, `tier` (a name), `workspaces` (None is all) and the
    write-only `client_secret`, `private_key` and `client_certificate`.
    """
    require(actor, Action.MANAGE_POLICY)
    is_new = endpoint is None
    endpoint = _new(changes) if endpoint is None else _fresh(endpoint)
    if validators.origin(changes.get("origin", endpoint.origin)) != endpoint.origin:
        raise Refusal("An Endpoint's origin can't change: approve the other origin as a new one.", field="origin")

    sealed_for = endpoint.credential_place
    said = _set_tier(endpoint, changes["tier"]) if "tier" in changes else []
    said += assign(endpoint, {name: changes[name] for name in _CLEANERS if name in changes}, _CLEANERS)
    said += endpoint_credentials.set_credential(endpoint, changes, sealed_for)
    endpoint.save()
    if "workspaces" in changes:
        said += _set_workspaces(endpoint, changes["workspaces"], is_new=is_new)
    if endpoint.origin.startswith("http:") and (endpoint.ca_pem or endpoint.spki_sha256):
        raise Refusal("An http:// origin has no certificate to pin.", field="spki_sha256")
    endpoint_credentials.check(endpoint)

    if is_new or said:
        details = f": {'; '.join(said)}" if said else ""
        record(f"{'approved' if is_new else 'changed'} the Endpoint {endpoint}{details}", actor=actor)
        expire(origin_subject(endpoint.origin))
    return endpoint


@change()
def delete_endpoint(endpoint: Endpoint, *, actor: User) -> None:
    require(actor, Action.MANAGE_POLICY)
    fresh = _fresh(endpoint)
    if fresh.release:
        record(f"took away the release rules {', '.join(fresh.release)} of the Endpoint {endpoint}", actor=actor)
    if fresh.credential:
        record(f"cleared the {fresh.credential} of the Endpoint {endpoint}", actor=actor)
    record(f"withdrew the Endpoint {endpoint}", actor=actor)
    endpoint.delete()
    expire(origin_subject(endpoint.origin))


def _fresh(endpoint: Endpoint) -> Endpoint:
    if fresh := Endpoint.objects.filter(pk=endpoint.pk).first():
        return fresh
    raise NotFound(f"The Endpoint {endpoint} has been withdrawn.")


def _new(changes: Mapping[str, Any]) -> Endpoint:
    origin = validators.origin(changes.get("origin", ""))
    if Endpoint.objects.filter(origin=origin).exists():
        raise Conflict(f"{origin} already has an Endpoint: change that one.", field="origin")
    return Endpoint(origin=origin, tier_id=Tier.THIRD_PARTY)


def _set_tier(endpoint: Endpoint, name: str) -> list[str]:
    validators.one_of(Tier.FIRST_PARTY, Tier.THIRD_PARTY)(name, "tier")
    before = endpoint.tier_id if endpoint.pk else None
    endpoint.tier = Tier.objects.get(name=name)
    return [] if before == name else [difference("tier", before, name, is_new=before is None)]


def _set_workspaces(endpoint: Endpoint, workspaces: Collection[Workspace] | None, *, is_new: bool) -> list[str]:
    before = None if endpoint.all_workspaces else set(endpoint.workspaces.all())
    if before == (None if workspaces is None else set(workspaces)):
        return []
    endpoint.all_workspaces = workspaces is None
    endpoint.save()
    endpoint.workspaces.set(workspaces or ())
    return [difference("workspaces", _names(before), _names(workspaces), is_new=is_new)]


def _names(workspaces: Collection[Workspace] | None) -> str | list[str]:
    return "all" if workspaces is None else sorted(map(str, workspaces))
