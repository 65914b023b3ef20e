from __future__ import annotations

from dataclasses import replace

from django.db import models
from django.utils import timezone

from core import vault
from core.outbound import default_egress
from egress.check import Egress
from egress.tls import TlsIdentity
from formats.hosted.origins import is_hosted, origin_label, server_and_digest
from policy.release_rules.traffic_decision import EndpointPolicy, Limits
from workspaces.models import Workspace


class OnDrift(models.TextChoices):
    BLOCK = "block"
    LOG = "log"


class Tier(models.Model):
    LOCAL, HOSTED, FIRST_PARTY, THIRD_PARTY = "local", "hosted", "first-party", "third-party"

    name = models.CharField(max_length=20, primary_key=True)
    release = models.JSONField(default=list, blank=True, help_text="The most that any of its Endpoints may release.")
    private_addresses = models.BooleanField(default=False, help_text="Whether its Endpoints may be private.")
    global_installations = models.BooleanField(default=True)
    on_drift = models.CharField(max_length=10, choices=OnDrift, default=OnDrift.BLOCK)
    deadline_seconds = models.PositiveIntegerField()
    calls_per_minute = models.PositiveIntegerField(help_text="For each Session.")
    max_reply_bytes = models.PositiveBigIntegerField()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Endpoint(models.Model):
    class Auth(models.TextChoices):
        """How the Hub proves who it is, best first."""

        NONE = "none", "None"
        WORKLOAD_IDENTITY = "workload_identity", "Workload identity"
        MTLS = "mtls", "mTLS"
        CLIENT_CREDENTIALS = "client_credentials", "OAuth client credentials"

    class Credential(models.TextChoices):
        CLIENT_SECRET = "client_secret"  # noqa: S105
        PRIVATE_KEY = "private_key"
        CLIENT_CERTIFICATE = "client_certificate"

    origin = models.CharField(max_length=300, unique=True)
    tier = models.ForeignKey(Tier, models.PROTECT, related_name="endpoints")
    release = models.JSONField(default=list, blank=True)
    all_workspaces = models.BooleanField(default=True)
    workspaces = models.ManyToManyField(Workspace, blank=True, related_name="endpoints")
    plain_http = models.BooleanField(default=False, help_text="Allow http:// although it is not on loopback.")
    issuers = models.JSONField(default=list, blank=True, help_text="OAuth issuers on other origins that it may name.")

    # The server's TLS identity. With neither field, its host name is verified under the public roots.
    ca_pem = models.TextField("private CA", blank=True)
    spki_sha256 = models.JSONField("public-key pins", default=list, blank=True)

    # The Hub's own identity, and to whom it is lent.
    auth = models.CharField(max_length=20, choices=Auth, default=Auth.NONE)
    auth_header = models.CharField(max_length=128, default="Authorization")
    auth_issuer = models.CharField(max_length=2048, blank=True, help_text="Where the Hub gets its access tokens.")
    auth_scopes = models.JSONField(default=list, blank=True)
    platform_token = models.BooleanField(
        default=False, help_text="Trade the JWT in HUB_WORKLOAD_TOKEN_FILE at the issuer, not one that the Hub signs."
    )
    client_id = models.CharField(max_length=400, blank=True)
    credential = models.CharField(max_length=20, choices=Credential, blank=True, editable=False)
    sealed_credential = models.BinaryField(null=True)
    paths = models.JSONField(default=list, blank=True)
    tools = models.JSONField(default=list, blank=True)

    # These fields can only tighten the tier's limits.
    private_addresses = models.BooleanField(default=True)
    global_installations = models.BooleanField(default=True)
    on_drift = models.CharField(max_length=10, choices=OnDrift, blank=True)
    deadline_seconds = models.PositiveIntegerField(null=True, blank=True)
    calls_per_minute = models.PositiveIntegerField(null=True, blank=True)
    max_reply_bytes = models.PositiveBigIntegerField(null=True, blank=True)

    approved_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["origin"]

    def __str__(self) -> str:
        return origin_label(self.origin)

    @property
    def is_hosted(self) -> bool:
        return is_hosted(self.origin)

    @property
    def server_id(self) -> str | None:
        """The hosted server whose build this approves. A remote Endpoint may serve many servers."""
        return server_and_digest(self.origin)[0] if self.is_hosted else None

    @property
    def digest(self) -> str | None:
        return server_and_digest(self.origin)[1] if self.is_hosted else None

    @property
    def allows_private(self) -> bool:
        """Whether its origin, or a hosted server's listed hosts, may be at private addresses."""
        return self.tier.private_addresses and self.private_addresses

    @property
    def workspace_names(self) -> list[str] | None:
        return None if self.all_workspaces else [each.name for each in self.workspaces.all()]

    def policy(self) -> EndpointPolicy:
        tier, lends_identity = self.tier, self.auth != self.Auth.NONE

        def tighter(name: str) -> int:
            return int(min(getattr(tier, name), getattr(self, name) or getattr(tier, name)))

        return EndpointPolicy(
            origin=self.origin,
            tier=tier.name,
            limits=Limits(
                deadline_seconds=tighter("deadline_seconds"),
                calls_per_minute=tighter("calls_per_minute"),
                max_reply_bytes=tighter("max_reply_bytes"),
                blocks_drift=OnDrift.BLOCK in (tier.on_drift, self.on_drift),
            ),
            tier_release=tuple(tier.release),
            release=tuple(self.release),
            workspace_ids=None if self.all_workspaces else frozenset(each.pk for each in self.workspaces.all()),
            paths=tuple(self.paths) if lends_identity else None,
            tools=tuple(self.tools) if lends_identity and "*" not in self.tools else None,
            issuers=tuple(self.issuers),
            plain_http=self.plain_http,
            global_installations=tier.global_installations and self.global_installations,
            identity_header=self.auth_header if lends_identity and self.auth != self.Auth.MTLS else "",
        )

    def egress(self) -> Egress:
        """The egress settings for traffic to this Endpoint's origin, and for no other traffic."""
        client_pem = self.open_credential() if self.auth == self.Auth.MTLS else ""
        return replace(
            default_egress(),
            origin=self.origin,
            private=self.allows_private,
            identity=TlsIdentity(self.ca_pem, frozenset(self.spki_sha256), client_pem),
        )

    @property
    def credential_place(self) -> tuple[str, ...]:
        return "endpoint", self.origin, self.auth, self.auth_issuer, self.credential

    def open_credential(self) -> str:
        return vault.unseal(self.sealed_credential, self.credential_place) if self.sealed_credential else ""


class SigningKey(models.Model):
    """A key that signs the Hub's workload identity tokens. It is also published before and after it is in use."""

    kid = models.CharField(max_length=32, primary_key=True)
    public_jwk = models.JSONField()
    sealed_private_key = models.BinaryField()
    signs_from = models.DateTimeField()

    class Meta:
        ordering = ["-signs_from"]

    def __str__(self) -> str:
        return self.kid
