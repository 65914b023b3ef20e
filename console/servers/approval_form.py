"""An operator's approval of a server's Endpoint, on a Draft's page or on its own."""

from __future__ import annotations

from typing import Any, cast

from django import forms
from django.http import QueryDict
from django.utils.text import get_text_list

from console.common.forms import literal_lines
from core.changes import change
from core.confirmations import fingerprint_of
from formats.manifests.definition import Definition
from formats.refusal import Conflict
from formats.urls.origins import host_of, is_loopback
from installations.health.readiness import secret_references
from installations.policy_changes import approve_server
from packages.catalogue import server_with_id
from packages.models import Server
from policy.models import Endpoint, Tier
from policy.patterns import first_match
from workspaces.models import User


class Ticked(forms.MultipleChoiceField):
    """Boxes that the page loads later, once the Hub has asked the server. The services check their values."""

    def valid_value(self, value: str) -> bool:
        return True


class ApprovalForm(forms.Form):
    approve = forms.BooleanField(required=False, initial=True)
    tier = forms.ChoiceField(
        widget=forms.RadioSelect,
        choices=[
            (Tier.THIRD_PARTY, "Third party: someone else runs it, at a public address"),
            (Tier.FIRST_PARTY, "First party: your organization runs it, and it may be at a private address"),
        ],
    )
    plain_http = forms.BooleanField(
        label="Allow plain http",
        required=False,
        help_text="Anyone on the way can read and change its traffic, credentials included. "
        "Without this exception the Gateway sends it nothing.",
    )
    spki_sha256 = Ticked(required=False)
    ca_pem = literal_lines(
        "Private CA, as PEM",
        required=False,
        placeholder="-----BEGIN CERTIFICATE-----",
        help_text="The Hub will trust only this CA here. For a self-signed server, paste its own certificate.",
    )
    issuers = Ticked(required=False)
    release = forms.BooleanField(required=False)
    seen = forms.CharField(required=False)

    def __init__(self, data: Any, server_id: str, definition: Definition) -> None:
        super().__init__(data)
        self.definition, self.origin = definition, definition.origin
        self.endpoint = endpoint = Endpoint.objects.filter(origin=self.origin).first()
        self.uses_tls = self.origin.startswith("https:")
        self.references = secret_references(server_id, definition)
        self.unreleased = [each for each in self.references if not (endpoint and first_match(endpoint.release, each))]
        tier = endpoint.tier_id if endpoint else Tier.THIRD_PARTY
        self.initial = {
            "tier": tier,
            "release": tier == Tier.FIRST_PARTY,
            "plain_http": endpoint and endpoint.plain_http,
        }
        # What the page shows. If it differs by the time of the post, the operator judged something else.
        self.facts = {
            "the server's origin": self.origin,
            "the secrets that it declares": self.references,
            "the Endpoint's tier": endpoint and tier,
            "whether plain http is allowed": bool(endpoint and endpoint.plain_http),
            "the private CA": endpoint.ca_pem if endpoint else "",
            "which secrets are released": self.unreleased,
        }
        self.subject = " ".join(fingerprint_of(fact)[:32] for fact in self.facts.values())

        titles = [*(secret.title for secret in definition.secrets), *definition.variables]
        secrets = get_text_list([*titles, *["OAuth tokens"] * (definition.auth_type == "oauth")], "and")
        self.fields["approve"].label = f"{'Change' if endpoint else 'Approve'} the Endpoint {self.origin}"
        self.fields["release"].label = f"Release its {secrets} to {self.origin}"
        self.fields["release"].help_text = "Until then the Gateway sends no credential there, and calls are refused."
        if self.uses_tls or is_loopback(host_of(self.origin)):
            del self.fields["plain_http"]

    def clean_ca_pem(self) -> str:
        pem: str = self.cleaned_data["ca_pem"]
        if "PRIVATE KEY" in pem:
            self.data = cast(QueryDict, self.data).copy()
            self.data["ca_pem"] = ""
            raise forms.ValidationError(
                "That holds a private key, which the Hub must not have: paste only certificates."
            )
        return pem

    def first_subject(self) -> str:
        """A form that is shown again after an error still holds what was chosen for the first subject."""
        return str(self.data.get("seen", self.subject))

    @property
    def is_needed(self) -> bool:
        lacks_exception = "plain_http" in self.fields and not self.initial["plain_http"]
        return self.endpoint is None or bool(self.unreleased) or lacks_exception

    @change()
    def save(self, server: Server, actor: User) -> None:
        """Pins and issuers are only ever added here. Admin takes them away."""
        typed = self.cleaned_data
        server = server_with_id(server.pk, viewer=actor)
        now = ApprovalForm(None, server.pk, server.definition)
        if typed["seen"] != now.subject:
            # What was ticked for the old subject must be ticked afresh.
            self.data = {"approve": "on", "tier": now.initial["tier"]}
            pairs = zip(now.facts, now.subject.split(), typed["seen"].split(), strict=False)
            what = get_text_list([label for label, current, seen in pairs if current != seen], "and")
            raise Conflict(
                "The server or its Endpoint changed while you were looking. Check it again, as it is now.",
                *([f"What changed: {what}."] if what else []),
            )
        changes: dict[str, Any] = {name: typed[name] for name in ("tier", "plain_http") if name in typed}
        changes |= {name: [*getattr(now.endpoint, name, []), *typed[name]] for name in ("spki_sha256", "issuers")}
        if typed["ca_pem"]:
            changes["ca_pem"] = typed["ca_pem"]
        approve_server(server, changes, release=typed["release"], actor=actor)
