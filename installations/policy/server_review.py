"""An operator's review of one server: what its Endpoint still lacks, and approving that in one step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.text import get_text_list

from core.changes import change
from core.confirmations import fingerprint_of
from formats.manifests.definition import Definition
from formats.refusal import Conflict, Refusal
from formats.urls.origins import host_of, is_loopback
from installations.health.checks import AWAITING_APPROVAL
from installations.oauth.overrides import add_overrides
from installations.policy.changes import save_endpoint
from installations.policy.declared_traffic import secret_references
from packages.catalogue import server_with_id
from packages.models import Server
from policy.endpoints.lookups import endpoint_at
from policy.models import Endpoint, Tier
from policy.release_rules.patterns import first_match
from workspaces.models import User
from workspaces.permissions import Action, require

MAX_PROBLEMS = 5


class ReviewOutdated(Conflict):
    """The server or its Endpoint is no longer as the operator saw it."""

    code = "stale"

    def __init__(self, current: ServerReview, seen: str) -> None:
        pairs = zip(current.facts, current.fingerprint.split(), seen.split(), strict=False)
        changed = get_text_list([label for label, now, before in pairs if now != before], "and")
        super().__init__(
            "The server or its Endpoint changed while you were looking. Check it again, as it is now.",
            *([f"What changed: {changed}."] if changed else []),
        )
        self.current = current


@dataclass(frozen=True)
class ServerReview:
    origin: str
    endpoint: Endpoint | None
    # The server's secrets, as release rules name them.
    secrets: tuple[str, ...]

    @property
    def tier(self) -> str:
        return self.endpoint.tier_id if self.endpoint else Tier.THIRD_PARTY

    @property
    def unreleased(self) -> list[str]:
        return [each for each in self.secrets if not (self.endpoint and first_match(self.endpoint.release, each))]

    @property
    def needs_plain_http(self) -> bool:
        return self.origin.startswith("http:") and not is_loopback(host_of(self.origin))

    @property
    def allows_plain_http(self) -> bool:
        return bool(self.endpoint and self.endpoint.plain_http)

    @property
    def is_needed(self) -> bool:
        return not self.endpoint or bool(self.unreleased) or (self.needs_plain_http and not self.allows_plain_http)

    @property
    def facts(self) -> dict[str, object]:
        """What the operator judges, by label."""
        return {
            "the server's origin": self.origin,
            "the secrets that it declares": self.secrets,
            "the Endpoint's tier": self.endpoint and self.tier,
            "whether plain http is allowed": self.allows_plain_http,
            "the private CA": self.endpoint.ca_pem if self.endpoint else "",
            "which secrets are released": self.unreleased,
        }

    @property
    def fingerprint(self) -> str:
        """One word for each fact, so that a refusal can name the facts that changed."""
        return " ".join(fingerprint_of(fact)[:32] for fact in self.facts.values())


def review_server(server_id: str, definition: Definition) -> ServerReview:
    """Takes no Server, because a Draft's server does not exist yet."""
    return ServerReview(definition.origin, endpoint_at(definition.origin), secret_references(server_id, definition))


def policy_problems(server: Server) -> list[str]:
    """Why policy holds the server's Installations back, including reasons that only admin can remove."""
    waiting = server.installations.filter(check_code__in=AWAITING_APPROVAL).order_by("check_problem")
    return list(waiting.values_list("check_problem", flat=True).distinct()[:MAX_PROBLEMS])


@change()
def approve_server(
    server: Server,
    *,
    seen: str,
    tier: str,
    release: bool,
    plain_http: bool = False,
    ca_pem: str = "",
    spki_sha256: Sequence[str] = (),
    issuers: Sequence[str] = (),
    accept_issuer_mismatch: bool = False,
    assume_pkce: bool = False,
    resource: str = "",
    omit_resource: bool = False,
    actor: User,
) -> Endpoint:
    """Makes or changes the server's Endpoint and, with `release`, releases the server's secrets to it.

    `seen` is the fingerprint of the review that the operator was shown. Pins, issuers, release rules and OAuth
    overrides are only added.
    """
    require(actor, Action.MANAGE_POLICY)
    server = server_with_id(server.pk, viewer=actor)
    review = review_server(server.pk, server.definition)
    if server.definition.program:
        raise Refusal(f"{server} is a hosted server: approve its build.")
    if seen != review.fingerprint:
        raise ReviewOutdated(review, seen)
    stored = review.endpoint or Endpoint()
    changes = {
        "origin": review.origin,
        "tier": tier,
        "plain_http": plain_http if review.needs_plain_http else stored.plain_http,
        "ca_pem": ca_pem or stored.ca_pem,
        "spki_sha256": [*stored.spki_sha256, *spki_sha256],
        "issuers": [*stored.issuers, *issuers],
        "release": [*stored.release, *(review.unreleased if release else ())],
    }
    overrides = {"accept_issuer_mismatch": accept_issuer_mismatch, "assume_pkce": assume_pkce, "resource": resource}
    add_overrides(server, **overrides, omit_resource=omit_resource, actor=actor)
    return save_endpoint(review.endpoint, changes, actor=actor)


@change()
def allow_issuer(server: Server, *, seen: str, actor: User, **choices: Any) -> None:
    """Grants what the server's issuer needs, and leaves the rest of its Endpoint. `choices` are `approve_server`'s."""
    require(actor, Action.MANAGE_POLICY)
    server = server_with_id(server.pk, viewer=actor)
    review = review_server(server.pk, server.definition)
    if review.endpoint is None:
        raise Conflict(f"No Endpoint covers {review.origin}: approve it first.")
    tier, plain_http = review.tier, review.allows_plain_http
    approve_server(server, seen=seen, tier=tier, release=False, plain_http=plain_http, **choices, actor=actor)
