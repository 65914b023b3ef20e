"""The API for MCP servers, their Revisions and their OAuth overrides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.common.base import EditableSerializer, Resource, StrictSerializer, optional_text
from api.servers.hosted import HostedSerializer, shown_hosted
from core.confirmations import DestroyedItem
from inbox.server_approvals import servers_awaiting_approval
from installations.deletion import deletion_previews
from installations.models import OAuthOverride
from installations.oauth.overrides import set_override, stored_override
from installations.upgrades.confirming import delete_server
from packages.catalogue import server_with_id, visible_servers
from packages.models import Revision, Server


class RevisionSerializer(StrictSerializer):
    revision = serializers.IntegerField(source="number")
    display_name = serializers.CharField()
    description = serializers.CharField(source="definition.description")
    version = serializers.SerializerMethodField()
    commit = serializers.SerializerMethodField()
    ref = serializers.CharField(source="git_ref")
    pin = serializers.CharField()
    url = serializers.SerializerMethodField(help_text="Null for a hosted server.")
    digest = serializers.SerializerMethodField(help_text="Of a hosted server's build: what an operator approves.")
    hosted = serializers.SerializerMethodField()
    transport = serializers.CharField(source="definition.transport", help_text="http, the older sse, or stdio.")
    default_headers = serializers.DictField(
        source="definition.default_headers",
        child=serializers.CharField(),
        help_text="The plain headers that a new Installation starts with.",
    )
    auth = serializers.DictField(source="manifest.auth", help_text="As in kndl.json.")
    made_by = serializers.CharField()
    made_at = serializers.DateTimeField()

    def get_url(self, revision: Revision) -> str | None:
        return None if revision.definition.program else revision.definition.url

    def get_digest(self, revision: Revision) -> str | None:
        program = revision.definition.program
        return program.digest if program else None

    @extend_schema_field(HostedSerializer(allow_null=True))
    def get_hosted(self, revision: Revision) -> dict[str, Any] | None:
        # A list leaves the dependencies out, which would cost it a query and hundreds of lines for each row.
        return shown_hosted(revision.definition, with_dependencies=self.parent is None)

    def get_version(self, revision: Revision) -> str | None:
        return revision.version or None

    def get_commit(self, revision: Revision) -> str | None:
        return revision.commit or None


class ServerSerializer(RevisionSerializer):
    """A server, shown through one of its Revisions."""

    id = serializers.CharField(source="server.pk")
    source_kind = serializers.CharField(source="server.source_kind")
    git_url = serializers.CharField(source="server.git_url")
    git_folder = serializers.CharField(source="server.git_folder")
    publisher = serializers.SerializerMethodField(help_text="Its namespace in the MCP Registry, if it came from there.")
    icon_url = serializers.SerializerMethodField()
    upgrade_available = serializers.SerializerMethodField()

    def get_publisher(self, revision: Revision) -> str | None:
        return revision.server.publisher_of(revision.definition) or None

    def get_icon_url(self, revision: Revision) -> str | None:
        return revision.server.icon_path and settings.HUB_PUBLIC_URL + revision.server.icon_path

    def get_upgrade_available(self, revision: Revision) -> dict[str, str] | None:
        server = revision.server
        return {"ref": server.newer_ref, "label": server.newer_label} if server.newer_label else None


def revision_with_server(server: Server, revision: Revision | None = None) -> Revision:
    shown = revision or server.revision
    shown.server = server
    return shown


class ServerQuerySerializer(StrictSerializer):
    search = optional_text()
    awaiting_approval = serializers.BooleanField(required=False)


class Servers(Resource):
    serializer_class = ServerSerializer
    queryset = Server.objects.none()

    @extend_schema(parameters=[ServerQuerySerializer])
    def list(self, request: Request) -> Response:
        query = self.query(ServerQuerySerializer)
        found = visible_servers(self.user, query.get("search", ""))
        if query.get("awaiting_approval"):
            found = found.filter(pk__in=servers_awaiting_approval().values("pk"))
        return self.page_response(found, lambda rows: [revision_with_server(server) for server in rows])

    def retrieve(self, request: Request, pk: str) -> Response:
        return self.object_response(revision_with_server(server_with_id(pk, viewer=self.user)))

    def destroyed(self) -> Sequence[DestroyedItem]:
        return deletion_previews.destroyed_with_server(server_with_id(self.kwargs["pk"], viewer=self.user), self.user)

    def destroy(self, request: Request, pk: str) -> Response:
        with self.confirmed_change():
            delete_server(server_with_id(pk, viewer=self.user), actor=self.user)
        return Response(status=204)


class Revisions(Resource):
    serializer_class = RevisionSerializer
    queryset = Revision.objects.none()
    ordering = "-number"

    def get_queryset(self) -> QuerySet[Revision]:
        return server_with_id(self.kwargs["pk"], viewer=self.user).revisions.all()

    def list(self, request: Request, pk: str) -> Response:
        return self.page_response(self.get_queryset())


class OAuthOverrideSerializer(EditableSerializer):
    accept_issuer_mismatch = serializers.BooleanField(required=False)
    resource = optional_text()
    omit_resource = serializers.BooleanField(required=False)
    assume_pkce = serializers.BooleanField(required=False, help_text="Left out, it stays as it is.")
    authorization_params = serializers.DictField(
        child=serializers.CharField(allow_blank=True),
        required=False,
        help_text="By name. An empty value leaves out one that the Hub adds. Left out, they stay as they are.",
    )

    def unshown_state(self, instance: OAuthOverride) -> object:
        return instance.origin


class OAuthOverrides(Resource):
    serializer_class = OAuthOverrideSerializer
    queryset = Server.objects.none()

    def retrieve(self, request: Request, pk: str) -> Response:
        return self.object_response(stored_override(server_with_id(pk, viewer=self.user)))

    def update(self, request: Request, pk: str) -> Response:
        server, body = server_with_id(pk, viewer=self.user), self.body()
        with self.change_unless_stale():
            override = set_override(server, **body, actor=self.user)
        return self.object_response(override)
