"""The form in which an operator approves a server's Endpoint, alone or as part of a larger form."""

from __future__ import annotations

from typing import Any, cast

from django import forms
from django.db import transaction
from django.http import QueryDict
from django.utils.text import get_text_list

from console.common.forms import literal_lines
from console.policy.build_review_form import BuildReviewForm
from console.policy.issuer_review import IssuerFields
from console.policy.reviewed import LateCheckboxes
from formats.manifests.definition import Definition
from installations.policy.approval_problems import address_problem, proposed_tier
from installations.policy.server_review import ReviewOutdated, approve_server, review_server
from installations.setup.issuer_needs import record_issuer_needs
from packages.models import Server
from policy.endpoints.lookups import may_be_private
from policy.models import Tier
from workspaces.models import User


class ServerReviewForm(IssuerFields):
    """Neither approving nor releasing has a default: the operator must choose."""

    approve = forms.ChoiceField(widget=forms.RadioSelect, error_messages={"required": "Choose whether to approve it."})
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
    spki_sha256 = LateCheckboxes(required=False)
    ca_pem = literal_lines(
        "Private CA, as PEM",
        required=False,
        placeholder="-----BEGIN CERTIFICATE-----",
        help_text="The Hub will trust only this CA here. For a self-signed server, paste its own certificate.",
    )
    release = forms.ChoiceField(
        widget=forms.RadioSelect, error_messages={"required": "Choose whether to release its credentials."}
    )
    seen = forms.CharField(required=False)

    # Where the parts that ask the server are, if not beside the page.
    address = ""

    def __init__(self, data: Any, server_id: str, definition: Definition, *, is_optional: bool = True) -> None:
        """With `is_optional` the form is part of a larger one, which can be sent without approving anything."""
        super().__init__(data)
        self.definition = definition
        self.review = review = review_server(server_id, definition)
        self.origin, self.endpoint = review.origin, review.endpoint
        self.is_needed, self.unreleased = review.is_needed, review.unreleased
        self.uses_tls = self.origin.startswith("https:")
        tier = review.tier if self.endpoint else proposed_tier(self.origin)
        self.initial = {"tier": tier, "plain_http": review.allows_plain_http}
        self._set_choices()
        # Where only the release is missing, that question is the whole choice.
        if not is_optional or (self.endpoint and self.unreleased):
            del self.fields["approve"]
        if not self.unreleased:
            del self.fields["release"]
        if not review.needs_plain_http:
            del self.fields["plain_http"]

    def _set_choices(self) -> None:
        fields: Any = self.fields
        definition = self.definition
        titles = [*(secret.title for secret in definition.secrets), *definition.variables]
        secrets = get_text_list([*titles, *["OAuth tokens"] * (definition.auth_type == "oauth")], "and")
        verb = "Change" if self.endpoint else "Approve"
        fields["approve"].label = f"{verb} the Endpoint {self.origin}?"
        fields["approve"].choices = [("yes", f"{verb} it"), ("no", "Not now: calls to this server are refused")]
        fields["release"].label = f"Release its {secrets} to {self.origin}?"
        fields["release"].choices = [
            ("yes", "Release: the Gateway may add the credentials to calls that go there"),
            ("no", "Not now: no credential goes there, so calls are refused"),
        ]
        if not self.endpoint:
            fields["tier"].help_text = "Proposed from its address."

    @property
    def is_approving(self) -> bool:
        return bool(self.data.get("approve", "no" if "approve" in self.fields else "yes") == "yes")

    def full_clean(self) -> None:
        super().full_clean()
        if not self.is_approving:
            # The other fields are hidden then.
            for name in self.errors.keys() - {"approve"}:
                del self.errors[name]

    def clean_tier(self) -> str:
        tier: str = self.cleaned_data["tier"]
        is_private = may_be_private(tier, endpoint_allows=not self.endpoint or self.endpoint.private_addresses)
        if problem := address_problem(self.origin, may_be_private=is_private):
            raise forms.ValidationError(f"That could not work. {problem}")
        return tier

    def clean_ca_pem(self) -> str:
        pem: str = self.cleaned_data["ca_pem"]
        if "PRIVATE KEY" in pem:
            self.data = cast(QueryDict, self.data).copy()
            self.data["ca_pem"] = ""
            raise forms.ValidationError(
                "That holds a private key, which the Hub must not have: paste only certificates."
            )
        return pem

    def first_fingerprint(self) -> str:
        """The fingerprint of the review that was first shown: a redisplayed form keeps the choices made for it."""
        return str(self.data.get("seen", self.review.fingerprint))

    def save(self, server: Server, actor: User) -> None:
        if not self.is_approving:
            return
        choices = {name: value for name, value in self.cleaned_data.items() if name != "approve"}
        choices["release"] = choices.get("release") == "yes"
        try:
            approve_server(server, **choices, actor=actor)
        except ReviewOutdated as outdated:
            # The choices were made for another server or Endpoint, so they start empty again.
            self.data = {"tier": outdated.current.tier if outdated.current.endpoint else self.initial["tier"]}
            raise
        # The larger form may go on to install the server, in the same change.
        transaction.on_commit(lambda: record_issuer_needs(server, actor=actor))


ReviewForm = ServerReviewForm | BuildReviewForm


def review_form(data: Any, server: Server, *, is_optional: bool = True) -> ReviewForm:
    kind = BuildReviewForm if server.definition.program else ServerReviewForm
    return kind(data, server.pk, server.definition, is_optional=is_optional)
