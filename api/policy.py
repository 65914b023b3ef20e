"""API resources for Endpoints and tiers, which only operators may use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.common.base import EditableSerializer, OperatorResource, optional_text, text_list
from core.confirmations import DestroyedItem
from installations.deletion import deletion_previews
from installations.policy.changes import delete_endpoint, save_endpoint, save_tier
from policy.editing.fields import preload_private_key
from policy.models import Endpoint, Tier
from workspaces.teams.workspaces import workspace_named


def _optional_limit() -> serializers.IntegerField:
    return serializers.IntegerField(required=False, allow_null=True, help_text="Tightens the tier's.")


class EndpointSerializer(EditableSerializer):
    id = serializers.IntegerField(read_only=True)
    origin = serializers.CharField(help_text="For a hosted server's build, hosted:<slug>@<digest>.")
    server = serializers.CharField(
        source="server_id", read_only=True, allow_null=True, help_text="The hosted server whose build this approves."
    )
    digest = serializers.CharField(read_only=True, allow_null=True, help_text="Of that build.")
    tier = serializers.CharField(
        required=False, help_text="first-party or third-party, the default. A build's is always hosted."
    )
    release = text_list(required=False)
    workspaces = text_list(required=False, allow_null=True, source="workspace_names", help_text="Null is all of them.")
    plain_http = serializers.BooleanField(required=False)
    issuers = text_list(required=False)
    spki_sha256 = text_list(required=False)
    ca_pem = optional_text()

    auth = serializers.CharField(required=False, help_text=", ".join(Endpoint.Auth.values))
    auth_header = optional_text()
    auth_issuer = optional_text()
    auth_scopes = text_list(required=False)
    platform_token = serializers.BooleanField(
        required=False, help_text="With workload_identity: trade the JWT in HUB_WORKLOAD_TOKEN_FILE at auth_issuer."
    )
    client_id = optional_text()
    client_secret = optional_text(write_only=True)
    private_key = optional_text(write_only=True, help_text="PEM, for private_key_jwt.")
    client_certificate = optional_text(write_only=True, help_text="PEM: the certificate and its key, for mTLS.")
    credential = serializers.CharField(read_only=True, help_text="Which of those three is stored.")
    paths = text_list(required=False)
    tools = text_list(required=False)

    private_addresses = serializers.BooleanField(required=False)
    global_installations = serializers.BooleanField(required=False)
    on_drift = optional_text(allow_null=True)
    deadline_seconds = _optional_limit()
    calls_per_minute = _optional_limit()
    max_reply_bytes = _optional_limit()

    def unshown_state(self, instance: Endpoint) -> object:
        return deletion_previews.credential_version(instance)


class Endpoints(OperatorResource):
    serializer_class = EndpointSerializer
    queryset: QuerySet[Endpoint] = Endpoint.objects.select_related("tier").prefetch_related("workspaces")

    def create(self, request: Request) -> Response:
        return self.object_response(save_endpoint(None, self._changes(), actor=self.user), 201)

    def partial_update(self, request: Request, pk: int) -> Response:
        changes = self._changes()
        with self.change_unless_stale():
            endpoint = save_endpoint(self.get_object(), changes, actor=self.user)
        return self.object_response(endpoint)

    def destroyed(self) -> Sequence[DestroyedItem]:
        return deletion_previews.destroyed_with_endpoint(self.get_object())

    def destroy(self, request: Request, pk: int) -> Response:
        with self.confirmed_change():
            delete_endpoint(self.get_object(), actor=self.user)
        return Response(status=204)

    def _changes(self) -> dict[str, Any]:
        changes = self.body()
        preload_private_key(changes.get("private_key", ""))
        if "workspace_names" in changes:
            names = changes.pop("workspace_names")
            changes["workspaces"] = names and [workspace_named(name, viewer=self.user) for name in names]
        return changes


class TierSerializer(EditableSerializer):
    name = serializers.CharField()
    release = text_list()
    private_addresses = serializers.BooleanField()
    global_installations = serializers.BooleanField()
    on_drift = serializers.CharField(help_text="block or log.")
    deadline_seconds = serializers.IntegerField()
    calls_per_minute = serializers.IntegerField(help_text="For each Session.")
    max_reply_bytes = serializers.IntegerField()


class Tiers(OperatorResource):
    serializer_class = TierSerializer
    queryset: QuerySet[Tier] = Tier.objects.all()
    ordering = "name"

    def partial_update(self, request: Request, pk: str) -> Response:
        tier, changes = self.get_object(), self.body()
        with self.change_unless_stale():
            save_tier(tier, changes, actor=self.user)
        return self.object_response(tier)
