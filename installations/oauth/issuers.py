"""Checks that a server's OAuth issuer is among its Endpoint's issuers, and asks the operators for one that is not."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from mcp.client.oauth import AuthorizationServerMetadata

from core import links
from core.changes import change
from core.notices import notify
from formats.refusal import Refusal
from formats.urls.origins import origin_of
from installations.editing.change_log import log_change
from installations.models import Installation
from installations.scoping.visibility import fresh_installation
from policy.endpoints.lookups import endpoint_at
from policy.models import Endpoint
from policy.release_rules.traffic_decision import trusts_issuer

_USED_ENDPOINTS = {
    f"{kind}_endpoint" for kind in ("authorization", "token", "registration", "revocation", "device_authorization")
}


def unlisted_issuers(metadata: AuthorizationServerMetadata, origin: str, listed: Collection[str]) -> list[str]:
    """What the Endpoint's `issuers` lacks for this issuer to be used."""
    if not trusts_issuer(origin, listed, metadata.issuer):
        return [metadata.issuer]
    if origin_of(metadata.issuer) != origin:
        return []
    # Nobody approved a server's own issuer, so it may not borrow another's addresses instead of its name.
    urls = {name: str(value) for name, value in metadata.model_dump().items() if name in _USED_ENDPOINTS and value}
    return sorted({metadata_url_origin(name, url) for name, url in urls.items()} - {origin, *map(origin_of, listed)})


def metadata_url_origin(name: str, url: str) -> str:
    try:
        return origin_of(url.partition("#")[0])
    except Refusal as refusal:
        raise Refusal(f"The issuer's {name} {refusal}") from None


def require_listed_issuer(metadata: AuthorizationServerMetadata, endpoint: Endpoint) -> None:
    if unlisted := unlisted_issuers(metadata, endpoint.origin, endpoint.issuers):
        raise Refusal(unlisted_issuers_message(endpoint.origin, unlisted))


def unlisted_issuers_message(origin: str, unlisted: list[str]) -> str:
    return (
        f"{origin} signs people in at {' and '.join(unlisted)}, which is not among its Endpoint's issuers: "
        "an operator must add it there."
    )


@change()
def record_unlisted_issuers(
    installation: Installation, metadata: AuthorizationServerMetadata, origin: str, actor: object
) -> None:
    """Records the issuers that the server names and its Endpoint does not list, as a request to the operators."""
    installation, endpoint = fresh_installation(installation), endpoint_at(origin)
    if endpoint is None or installation.server.revision.origin != origin:
        return
    unlisted, was_waiting = unlisted_issuers(metadata, origin, endpoint.issuers), bool(installation.unlisted_issuers)
    _save_unlisted_issuers(installation, unlisted)
    # Only once, or a server that names another issuer each time would fill the log and the chat.
    if unlisted and not was_waiting:
        log_change(installation, f"asked for the issuer {' and '.join(unlisted)} for {installation}", actor=actor)
        notify(f"{installation} waits for an operator. {unlisted_issuers_message(origin, unlisted)}", links.requests())


def clear_listed_issuers(installations: Iterable[Installation], endpoint: Endpoint) -> None:
    """Ends the requests for issuers that the Endpoint now lists. Call this inside the change that saves it."""
    for installation in installations:
        asked = installation.unlisted_issuers.split()
        _save_unlisted_issuers(
            installation, [each for each in asked if not trusts_issuer(endpoint.origin, endpoint.issuers, each)]
        )


def _save_unlisted_issuers(installation: Installation, unlisted: list[str]) -> None:
    if installation.unlisted_issuers.split() != unlisted:
        Installation.objects.filter(pk=installation.pk).update(unlisted_issuers=" ".join(unlisted))
