"""Admin pages for Endpoints and tiers."""

from __future__ import annotations

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from core import links
from core.confirmations import DestroyedItem
from formats.refusal import Refusal
from formats.text import counted
from installations.deletion import deletion_previews
from installations.policy.changes import delete_endpoint, save_endpoint, save_tier
from operators.common.base import HubAdmin
from operators.common.display import lines
from operators.common.forms import ServiceForm
from operators.policy.forms import SHOW_CERTIFICATE, BuildEndpointForm, EndpointForm, TierForm
from policy.editing.fields import preload_private_key
from policy.endpoints.certificates import Certificate, presented_certificate
from policy.endpoints.lookups import may_be_private
from policy.models import Endpoint, Tier
from workspaces.models import User

_LIMITS = ["private_addresses", "global_installations", "on_drift", "deadline_seconds", "calls_per_minute"]
_LIMITS += ["max_reply_bytes"]


def _group(title: str | None, description: str, *fields: str) -> Any:
    return title, {"description": description, "fields": fields}


_RELEASE = _group("Release rules", "A secret goes here only if a rule here and one of the tier cover it.", "release")
_WHO = _group("Who may use it", "", "all_workspaces", "workspaces")
_TIGHTER = _group("Tighter than the tier", "The tier is the ceiling. An empty field leaves it to the tier.", *_LIMITS)
_BUILD_FIELDSETS = [
    _group(None, "It is in the hosted tier. All its server's builds share these Workspaces and limits.", "build"),
    *(_RELEASE, _WHO, _TIGHTER),
]


@admin.register(Endpoint)
class EndpointAdmin(HubAdmin[Endpoint]):
    form = EndpointForm
    change_form_template = "admin/endpoint.html"
    save_on_top = True
    list_display = ["approved", "tier", "releases", "used_by", "tls_identity", "auth", "approved_at"]
    list_filter = ["tier", "auth", "all_workspaces", "plain_http"]
    list_select_related = ["tier"]
    search_fields = ["origin", "release"]
    fixed_fields = ("origin",)
    readonly_fields = ["certificate", "stored_credential"]
    fieldsets = [
        _group(None, "", "origin", "tier", "plain_http"),
        _RELEASE,
        _WHO,
        _group(
            "TLS identity",
            "With neither a CA nor a pin, that is its host name under the public roots.",
            *("certificate", "ca_pem", "spki_sha256"),
        ),
        _group("OAuth issuers", "", "issuers"),
        _group(
            "How the Hub proves who it is",
            "The Hub's identity is granted by name: to the Workspaces above, and the paths and tools here.",
            *("auth", "paths", "tools", "stored_credential"),
        ),
        _group(
            "1. Workload identity",
            "The Hub signs a short-lived JWT, and sends it directly or trades it at the issuer. There is no secret.",
            *("auth_header", "auth_issuer", "auth_scopes", "platform_token"),
        ),
        _group("2. mTLS", "", "client_certificate"),
        _group(
            "3. OAuth client credentials",
            "These use the header, issuer and scopes under 1. Give a secret or a key.",
            *("client_id", "client_secret", "private_key"),
        ),
        _TIGHTER,
    ]
    delete_label = "Withdraw"
    delete_warning = (
        "The Gateway refuses all traffic there at once, closes open streams, and kills a build's processes."
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Endpoint]:
        return super().get_queryset(request).prefetch_related("workspaces")

    def get_fieldsets(self, request: HttpRequest, obj: Endpoint | None = None) -> Any:
        return _BUILD_FIELDSETS if obj and obj.is_hosted else self.fieldsets

    def get_readonly_fields(self, request: HttpRequest, obj: Endpoint | None = None) -> Any:
        return ["build"] if obj and obj.is_hosted else super().get_readonly_fields(request, obj)

    def form_for(self, row: Endpoint | None) -> type[ServiceForm]:
        return BuildEndpointForm if row and row.is_hosted else EndpointForm

    def create(self, values: dict[str, Any], actor: User) -> Endpoint:
        return save_endpoint(None, values, actor=actor)

    def update(self, endpoint: Endpoint, changes: dict[str, Any], actor: User) -> None:
        save_endpoint(endpoint, changes, actor=actor)

    def destroy(self, endpoint: Endpoint, actor: User) -> None:
        delete_endpoint(endpoint, actor=actor)

    def destroyed(self, row: Endpoint) -> list[DestroyedItem]:
        return deletion_previews.destroyed_with_endpoint(row)

    def destroyed_by_update(self, row: Endpoint, changes: dict[str, Any]) -> list[DestroyedItem]:
        return deletion_previews.destroyed_by_endpoint_change(row, changes)

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        # Slow work comes first, because Django's view is one transaction.
        preload_private_key(request.POST.get("private_key", ""))
        if SHOW_CERTIFICATE in request.POST:
            try:
                extra_context = {"certificate": self._presented(request, object_id)}
            except Refusal as refusal:
                messages.error(request, str(refusal))
        return super().changeform_view(request, object_id, form_url, extra_context)

    def _presented(self, request: HttpRequest, object_id: str | None) -> Certificate:
        assert isinstance(request.user, User)
        saved = self.get_object(request, object_id) if object_id else None
        origin = saved.origin if saved else request.POST.get("origin", "")
        private = may_be_private(request.POST.get("tier", ""), endpoint_allows="private_addresses" in request.POST)
        return presented_certificate(origin, private=private, actor=request.user)

    @admin.display(description="Origin or build", ordering="origin")
    def approved(self, endpoint: Endpoint) -> str:
        return str(endpoint)

    def build(self, endpoint: Endpoint) -> str:
        server_id = endpoint.server_id or ""
        return format_html('<a href="{}">{} at {}</a>', links.server(server_id), server_id, endpoint.digest)

    def certificate(self, endpoint: Endpoint) -> str:
        return format_html('<input type="submit" name="{}" value="Show the one it presents">', SHOW_CERTIFICATE)

    def stored_credential(self, endpoint: Endpoint) -> str:
        if not endpoint.credential:
            return "none"
        return f"A {endpoint.get_credential_display().lower()}. Changing the method or the issuer destroys it."

    def releases(self, endpoint: Endpoint) -> str:
        return lines(endpoint.release)

    @admin.display(description="Workspaces")
    def used_by(self, endpoint: Endpoint) -> str:
        return "all" if endpoint.all_workspaces else lines(endpoint.workspaces.all())

    @admin.display(description="TLS identity")
    def tls_identity(self, endpoint: Endpoint) -> str:
        if endpoint.is_hosted:
            return "not used"
        if endpoint.origin.startswith("http:"):
            return "no TLS"
        pinned = {"private CA": endpoint.ca_pem, counted(len(endpoint.spki_sha256), "pin"): endpoint.spki_sha256}
        return ", ".join(name for name, value in pinned.items() if value) or "public roots"


@admin.register(Tier)
class TierAdmin(HubAdmin[Tier]):
    form = TierForm
    list_display = ["name", "releases", *_LIMITS]
    list_filter = ["on_drift"]
    search_fields = ["name"]
    fields = ["name", "release", *_LIMITS]
    fixed_fields = ("name",)

    def get_fields(self, request: HttpRequest, obj: Tier | None = None) -> Any:
        # Nothing local passes the Gateway, so its limits would bind nothing.
        return ["name", "release"] if obj and obj.name == Tier.LOCAL else self.fields

    def update(self, tier: Tier, changes: dict[str, Any], actor: User) -> None:
        save_tier(tier, changes, actor=actor)

    def releases(self, tier: Tier) -> str:
        return lines(tier.release)
