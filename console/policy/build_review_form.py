"""The form in which an operator approves a hosted server's build, alone or as part of a larger form."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import forms

from console.common.diffs import Row, compared
from console.policy.reviewed import LateCheckboxes
from formats.hosted.origins import origin_label
from formats.hosted.program import Host, ProgramSecret
from formats.manifests.definition import Definition
from formats.refusal import Conflict
from installations.policy.approval_problems import is_private_as_written, why_forbidden
from installations.policy.build_approval import ApprovedBuild, approve_build, previous_build
from installations.policy.build_restrictions import restrictions_for_new_build
from installations.policy.server_review import review_server
from packages.differences import changes
from packages.models import Server
from policy.editing.descriptions import describe_change
from policy.endpoints.lookups import may_be_private
from policy.models import Tier
from policy.release_rules.patterns import server_secret
from workspaces.models import User


@dataclass(frozen=True)
class ReviewedHost:
    host: Host
    is_private: bool
    is_new: bool
    # Why the egress check is sure to refuse it, if it is.
    refusal: str | None


class BuildReviewForm(forms.Form):
    """Nothing is chosen or ticked in advance. Pages use it wherever they use ServerReviewForm."""

    approve = forms.ChoiceField(
        label="Let this build run?",
        widget=forms.RadioSelect,
        choices=[("yes", "Approve it"), ("no", "Not now: it does not start, and calls to it are refused")],
        error_messages={"required": "Choose whether to approve it."},
    )
    release = LateCheckboxes(
        label="Release its secrets to this build",
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Its code can read them, and send them to its hosts. It starts only once all are released.",
    )
    # The digest that was shown.
    seen = forms.CharField(required=False)

    address = ""

    def __init__(self, data: Any, server_id: str, definition: Definition, *, is_optional: bool = True) -> None:
        super().__init__(data)
        assert definition.program
        self.server_id, self.definition, self.program = server_id, definition, definition.program
        self.review = review = review_server(server_id, definition)
        self.origin, self.endpoint = origin_label(review.origin), review.endpoint
        self.is_needed, self.unreleased = review.is_needed, review.unreleased
        waiting = [each for each in self.program.secrets if server_secret(server_id, each.key) in self.unreleased]
        self.fields["release"].choices = [(each.key, _secret_label(each)) for each in waiting]  # type: ignore[attr-defined]
        self.released = [each.title for each in self.program.secrets if each not in waiting]
        if not is_optional or self.endpoint:
            del self.fields["approve"]

    @cached_property
    def previous(self) -> ApprovedBuild | None:
        """The last approved build, for as long as this one is not approved."""
        return None if self.endpoint else previous_build(self.server_id, self.review.origin)

    def differences(self) -> list[Row]:
        found = changes(self.previous.revision.definition, self.definition) if self.previous else []
        return [compared(each.label, each.before, each.after) for each in found]

    @cached_property
    def _restrictions(self) -> dict[str, Any]:
        return restrictions_for_new_build(self.server_id)

    def carried_over(self) -> list[str]:
        kept = {} if self.endpoint else dict(self._restrictions)
        if "workspaces" in kept:
            kept["workspaces"] = list(map(str, kept["workspaces"]))
        return [describe_change(name, None, value, is_new=True) for name, value in kept.items()]

    @cached_property
    def allows_private(self) -> bool:
        return may_be_private(Tier.HOSTED, endpoint_allows=self._restrictions.get("private_addresses", True))

    @cached_property
    def hosts(self) -> list[ReviewedHost]:
        before = self.previous.revision.definition.program if self.previous else None
        return [
            ReviewedHost(
                host,
                is_private=is_private_as_written(host.name),
                is_new=before is not None and host not in before.hosts,
                refusal=why_forbidden(host.name, may_be_private=self.allows_private),
            )
            for host in self.program.hosts
        ]

    def first_fingerprint(self) -> str:
        return str(self.data.get("seen", self.program.digest))

    def save(self, server: Server, actor: User) -> None:
        if self.cleaned_data.get("approve") == "no":
            return
        try:
            approve_build(server, digest=self.cleaned_data["seen"], release=self.cleaned_data["release"], actor=actor)
        except Conflict:
            # The choices were made for another build, so they start empty again.
            self.data = {}
            raise


def _secret_label(secret: ProgramSecret) -> str:
    return f"{secret.title}, in {f'the variable {secret.env}' if secret.env else 'an argument'}"
