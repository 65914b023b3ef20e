"""Admin forms for Endpoints and tiers."""

from __future__ import annotations

from typing import Any

from django import forms

from installations.deletion.deletion_previews import credential_version
from operators.common.forms import LinesField, ServiceForm, WriteOnlyField, ask_again_for_secrets
from policy.models import Endpoint, OnDrift, Tier
from workspaces.models import Workspace

SHOW_CERTIFICATE = "_certificate"
_PATTERNS = "Patterns, one a line, in which * matches anything: server:@acme/linear-mcp#apiKey or server:*#oauth."
_KEPT = "Write-only. Left empty, what is stored stays."
_ON_DRIFT = "Whether a new or changed tool is refused until it is approved, or only logged."


class BuildEndpointForm(ServiceForm):
    """The fields that every Endpoint has. That of a hosted server's build has no others."""

    release = LinesField(_PATTERNS)
    workspaces = forms.ModelMultipleChoiceField(Workspace.objects.all(), required=False, label="Or only these")
    on_drift = forms.ChoiceField(choices=[("", "As the tier"), *OnDrift.choices], required=False, help_text=_ON_DRIFT)

    field_groups: tuple[tuple[str, ...], ...] = (("all_workspaces", "workspaces"),)

    class Meta:
        labels = {"all_workspaces": "All Workspaces"}
        help_texts = {"private_addresses": "Whether the hosts that it lists may be private or loopback."}

    def clean_workspaces(self) -> Any:
        chosen = self.cleaned_data["workspaces"]
        if chosen and self.cleaned_data["all_workspaces"]:
            raise forms.ValidationError("Either tick All Workspaces, or choose some.")
        return chosen

    def changes(self) -> dict[str, Any]:
        changes = super().changes()
        if changes.pop("all_workspaces", False):
            changes["workspaces"] = None
        return changes


class EndpointForm(BuildEndpointForm):
    tier = forms.ChoiceField(
        choices=[(name, name) for name in (Tier.THIRD_PARTY, Tier.FIRST_PARTY)],
        help_text="first-party is for servers that your own organisation runs.",
    )
    spki_sha256 = LinesField(
        "Base64 SHA-256 hashes, one a line. List two while rotating a key.", label="Public-key pins"
    )
    issuers = LinesField("Those on other origins that its servers may send people to, one a line.")
    auth = forms.ChoiceField(choices=Endpoint.Auth.choices, initial=Endpoint.Auth.NONE, label="Method")
    paths = LinesField("Prefixes, one a line, such as /mcp.")
    tools = LinesField("Patterns, one a line. * is everything.")
    auth_scopes = LinesField("One a line.", label="Scopes")
    client_certificate = WriteOnlyField(f"PEM: the certificate, then its private key. {_KEPT}", pem=True)
    client_secret = WriteOnlyField(_KEPT)
    private_key = WriteOnlyField(f"PEM, for private_key_jwt. {_KEPT}", pem=True)

    field_groups = (
        ("all_workspaces", "workspaces"),
        # A credential is entered for one method, issuer and client.
        ("auth", "auth_issuer", "client_id", "client_certificate", "client_secret", "private_key"),
    )

    class Meta:
        labels = {"auth_header": "Header", "auth_issuer": "Issuer", "all_workspaces": "All Workspaces"}
        help_texts = {"origin": "Such as https://mcp.example.com. Of a whole URL, only the origin counts."}
        widgets = {"ca_pem": forms.Textarea({"rows": 3, "class": "vLargeTextField", "spellcheck": "false"})}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.row and self.row.credential:
            self.initial[self.row.credential] = credential_version(self.row)

    def is_valid(self) -> bool:
        if SHOW_CERTIFICATE not in self.data:
            return super().is_valid()
        ask_again_for_secrets(self)
        return False


class TierForm(ServiceForm):
    release = LinesField(f"The most that any of its Endpoints may release. {_PATTERNS}")

    class Meta:
        help_texts = {
            "on_drift": _ON_DRIFT,
            "private_addresses": "Whether its Endpoints, or the hosts that its hosted servers list, may be private.",
        }
