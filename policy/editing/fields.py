"""The fields of Endpoints and tiers that operators may edit, and the checks on their values.

Nothing here writes to the database. installations.policy.changes saves the result, logs it and tells the Gateway.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from django.db.models import Model

from formats.refusal import Refusal
from policy.editing import validators
from policy.editing.descriptions import describe_change
from policy.identity import endpoint_credentials
from policy.models import Endpoint, OnDrift, Tier
from policy.release_rules.patterns import clean_patterns, clean_release
from workspaces.models import Workspace

# These concern a connection to an origin, which a hosted server does not have.
_REMOTE_FIELDS: dict[str, validators.Cleaner] = {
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
}
TIGHTENING_FIELDS: dict[str, validators.Cleaner] = {
    "private_addresses": validators.flag,
    "global_installations": validators.flag,
    "on_drift": validators.one_of("", *OnDrift.values),
    **dict.fromkeys(validators.LIMIT_CEILINGS, validators.optional_limit),
}
_ENDPOINT_FIELDS: dict[str, validators.Cleaner] = {"release": clean_release, **_REMOTE_FIELDS, **TIGHTENING_FIELDS}
_TIER_FIELDS: dict[str, validators.Cleaner] = {
    "release": clean_release,
    "private_addresses": validators.flag,
    "global_installations": validators.flag,
    "on_drift": validators.one_of(*OnDrift.values),
    **dict.fromkeys(validators.LIMIT_CEILINGS, validators.limit),
}


def edit_endpoint(endpoint: Endpoint, changes: Mapping[str, Any]) -> list[str]:
    """Sets the changes on the object, all but the rows of `workspaces`. Returns a phrase for each difference."""
    origin = changes.get("origin", endpoint.origin)
    if origin != endpoint.origin and (endpoint.is_hosted or validators.origin(origin) != endpoint.origin):
        raise Refusal("An Endpoint's origin can't change: approve the other origin as a new one.", field="origin")
    if endpoint.is_hosted:
        _refuse_remote_fields(endpoint, changes)
    sealed_for = endpoint.credential_place
    phrases = _set_tier(endpoint, changes["tier"]) if "tier" in changes else []
    phrases += _assign(endpoint, changes, _ENDPOINT_FIELDS)
    phrases += endpoint_credentials.set_credential(endpoint, changes, sealed_for)
    if "workspaces" in changes:
        phrases += _set_workspaces(endpoint, changes["workspaces"])
    if endpoint.origin.startswith("http:") and (endpoint.ca_pem or endpoint.spki_sha256):
        raise Refusal("An http:// origin has no certificate to pin.", field="spki_sha256")
    endpoint_credentials.require_complete_auth(endpoint)
    return phrases


def edit_tier(tier: Tier, changes: Mapping[str, Any]) -> list[str]:
    """Sets the changes on the object. Returns a phrase for each difference."""
    if changes.get("name", tier.name) != tier.name:
        raise Refusal("A tier's name can't change.")
    return _assign(tier, changes, _TIER_FIELDS)


def preload_private_key(pem: str) -> None:
    """Checks a key before the global lock is taken, so that `edit_endpoint` finds the result in a cache.

    Checking an RSA key takes 0.3 s at 4,096 bits. A bad key is left for `edit_endpoint` to refuse.
    """
    if 0 < len(pem) <= validators.MAX_PEM_BYTES:
        with suppress(Refusal):
            endpoint_credentials.signing_algorithm(pem)


def _assign(row: Model, changes: Mapping[str, Any], cleaners: Mapping[str, validators.Cleaner]) -> list[str]:
    phrases = []
    for field, clean in cleaners.items():
        before = getattr(row, field)
        # An unchanged value is not checked again, so that what an earlier release stored blocks no other change.
        if changes.get(field, before) != before and (after := clean(changes[field], field)) != before:
            setattr(row, field, after)
            phrases.append(describe_change(field, before, after, is_new=row._state.adding))
    return phrases


def _refuse_remote_fields(endpoint: Endpoint, changes: Mapping[str, Any]) -> None:
    for field in (*_REMOTE_FIELDS, *Endpoint.Credential.values):
        if changes.get(field) and changes[field] != getattr(endpoint, field, ""):
            raise Refusal(f"{field} does not apply to a hosted server, which the Hub runs itself.", field=field)


def _set_tier(endpoint: Endpoint, name: str) -> list[str]:
    if endpoint.is_hosted != (name == Tier.HOSTED):
        raise Refusal("Every hosted server is in the hosted tier, and no other server can be.", field="tier")
    if not endpoint.is_hosted:
        validators.one_of(Tier.FIRST_PARTY, Tier.THIRD_PARTY)(name, "tier")
    before = endpoint.tier_id if endpoint.pk else None
    endpoint.tier = Tier.objects.get(name=name)
    return [] if before == name else [describe_change("tier", before, name, is_new=before is None)]


def _set_workspaces(endpoint: Endpoint, workspaces: Collection[Workspace] | None) -> list[str]:
    before = "all" if endpoint.all_workspaces else sorted(map(str, endpoint.workspaces.all()))
    after = "all" if workspaces is None else sorted(set(map(str, workspaces)))
    endpoint.all_workspaces = workspaces is None
    return [] if before == after else [describe_change("workspaces", before, after, is_new=endpoint.pk is None)]
