"""The API for Drafts of MCP servers: reading a package, previewing it and confirming it."""

from __future__ import annotations

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from api.common.base import Resource, StrictSerializer, optional_text, text_list
from api.common.parsing import JsonObjectParser
from api.servers.draft_outcomes import DeclineSerializer
from api.servers.hosted import DependencyChangeSerializer, HostedField
from api.servers.servers import ServerSerializer, revision_with_server
from formats.refusal import Conflict, Refusal
from installations.example.starting import start_example
from installations.upgrades import confirming as upgrades
from installations.upgrades.previews import Preview, draft_with_id, requested_drafts, show_preview
from packages import drafts
from packages.catalogue import revision_numbered, server_with_id
from packages.entries import drafts_from_text
from packages.hosted.drafts import draft_from_hosted
from packages.models import Draft, Server
from packages.registry.client import fetch_listing
from packages.registry.drafts import draft_from_listing


class GitSerializer(StrictSerializer):
    url = serializers.CharField()
    ref = optional_text(allow_null=True)
    folder = optional_text(allow_null=True)


class RegistrySourceSerializer(StrictSerializer):
    name = serializers.CharField(help_text="Such as io.github.acme/linear-mcp.")
    version = optional_text(help_text="By default the latest.")
    variables = serializers.DictField(
        child=serializers.CharField(), required=False, help_text="Those of its URL, or its package's settings."
    )
    package = optional_text(help_text="npm, pypi or a package's name, to host that. By default a URL is preferred.")
    secrets = text_list(required=False, help_text="Those of the package's optional secrets that Installations enter.")
    hosts = text_list(required=False, help_text="What the package may reach.")


class SourceSerializer(StrictSerializer):
    git = GitSerializer(required=False)
    registry = RegistrySourceSerializer(required=False)
    manifest = serializers.JSONField(required=False, help_text="A kndl.json object, for a Hub-only server.")
    hosted = HostedField(required=False, help_text="A server from npm or PyPI, for the Hub to run.")
    relock = serializers.BooleanField(
        required=False, help_text="With `hosted` and `server`: resolve the dependencies again at the same version."
    )
    revision = serializers.IntegerField(required=False, help_text="An earlier Revision of `server`, to go back to.")
    server = optional_text(allow_null=True, help_text="The server to upgrade or edit.")
    base_revision = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=2**31 - 1,
        help_text="The Revision of `server` that `manifest` or `hosted` was made from, if not the current one. "
        "Only what differs from it is changed.",
    )


class UploadSerializer(StrictSerializer):
    archive = serializers.FileField(required=False, allow_empty_file=True)
    package_json = serializers.FileField(required=False, allow_empty_file=True)
    manifest = serializers.FileField(required=False, allow_empty_file=True)
    server = optional_text(help_text="The server to upgrade.")


class ChangeSerializer(StrictSerializer):
    field = serializers.CharField()
    before = serializers.CharField()
    after = serializers.CharField()


class ClearingSerializer(StrictSerializer):
    installation = serializers.IntegerField(source="installation.pk")
    name = serializers.CharField(source="installation.name")
    titles = text_list()


class CauseSerializer(StrictSerializer):
    code = serializers.CharField(help_text="What the Gateway will answer.")
    problem = serializers.CharField()
    mended_by = serializers.CharField(help_text="operator, maintainer, or member: each for their own account.")


class StoppageSerializer(StrictSerializer):
    installation = serializers.IntegerField(source="installation.pk")
    name = serializers.CharField(source="installation.name")
    causes = CauseSerializer(many=True)


class DraftSerializer(StrictSerializer):
    id = serializers.UUIDField(source="draft.pk")
    state = serializers.CharField(help_text="reading, ready or refused.")
    problems = text_list()
    notes = text_list(source="draft.notes", help_text="What the Hub found out about the server, and what it left out.")
    finding = serializers.CharField(
        source="draft.finding",
        help_text="What the probe found: open, oauth, oauth_for_calls, key, basic_key, moved, not_mcp or unknown. "
        "Empty if the server was not asked.",
    )
    server = serializers.SerializerMethodField()
    upgrades = serializers.CharField(allow_null=True)
    changes = ChangeSerializer(many=True)
    dependency_changes = DependencyChangeSerializer(source="build.tree", many=True, help_text="Of a hosted server.")
    warnings = text_list()
    newly_needed = serializers.SerializerMethodField()
    clears = ClearingSerializer(many=True)
    clears_elsewhere = serializers.IntegerField(help_text="Installations in other Workspaces that lose something too.")
    stops = StoppageSerializer(many=True, help_text="The Installations that will not work until someone acts.")
    stops_elsewhere = serializers.IntegerField(help_text="Installations in other Workspaces that stop too.")
    may_confirm = serializers.BooleanField()
    fingerprint = serializers.CharField()
    reader = serializers.CharField(source="draft.reader")
    expires_at = serializers.DateTimeField(source="draft.expires_at")

    @extend_schema_field(ServerSerializer(allow_null=True))
    def get_server(self, shown: Preview) -> Any:
        draft = shown.draft
        server = shown.upgrades or Server(id=draft.name, **draft.source, **draft.publication)
        return shown.revision and ServerSerializer(revision_with_server(server, shown.revision)).data

    def get_newly_needed(self, shown: Preview) -> list[str]:
        return [secret.title for secret in shown.newly_needed]


class UpgradeRequestSerializer(StrictSerializer):
    id = serializers.UUIDField(help_text="Of the Draft, whose own route gives the preview.")
    upgrades = serializers.CharField(source="name")
    version = serializers.CharField()
    reader = serializers.CharField()
    requested_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField()


class SnippetSerializer(StrictSerializer):
    text = serializers.CharField(write_only=True, help_text="A URL, a git URL, a snippet, or a command line.")
    probe = serializers.BooleanField(
        write_only=True,
        default=False,
        help_text="Ask each server of a snippet that names no credential whether it needs one. A URL is always asked.",
    )
    hosts = text_list(write_only=True, required=False, help_text="For one server to host: more that it may reach.")
    drafts = DraftSerializer(many=True, read_only=True)
    notes = text_list(read_only=True)
    left_out = text_list(read_only=True, help_text="Those of the notes that say why a server has no Draft.")


class ConfirmationSerializer(StrictSerializer):
    fingerprint = optional_text(help_text="Of the preview to apply. By default, the one that you fetched last.")


class Drafts(Resource):
    serializer_class = DraftSerializer
    queryset = Draft.objects.none()
    parser_classes = [JsonObjectParser, MultiPartParser]
    ordering = "-created_at"

    def get_serializer_class(self) -> type[StrictSerializer]:
        return UpgradeRequestSerializer if self.action == "list" else DraftSerializer

    @extend_schema(description="The Upgrades that others have asked for, and that you may confirm.")
    def list(self, request: Request) -> Response:
        return self.page_response(requested_drafts(self.user))

    @extend_schema(request={"application/json": SourceSerializer, "multipart/form-data": UploadSerializer})
    def create(self, request: Request) -> Response:
        body = self.body(UploadSerializer if request.FILES else SourceSerializer)
        server_id = body.pop("server", None)
        server = server_with_id(server_id, viewer=self.user) if server_id else None
        draft = self._from_files(body, server) if request.FILES else self._from_json(body, server)
        return self.object_response(show_preview(draft, viewer=self.user), 201)

    @extend_schema(request={"application/json": SnippetSerializer}, responses={201: SnippetSerializer})
    def paste(self, request: Request) -> Response:
        made, notes, left_out = drafts_from_text(**self.body(SnippetSerializer), actor=self.user)
        shown = {"drafts": [show_preview(draft, viewer=self.user) for draft in made], "notes": notes}
        return Response(SnippetSerializer(shown | {"left_out": left_out}).data, 201)

    @extend_schema(request=None, responses={201: DraftSerializer}, description="Starts the Hub's example server.")
    def example(self, request: Request) -> Response:
        self.body(StrictSerializer)
        started = start_example(actor=self.user)
        if isinstance(started, Server):
            raise Conflict(f"The example server is already added, as {started.pk}.", code="duplicate")
        return self.object_response(show_preview(started, viewer=self.user), 201)

    def retrieve(self, request: Request, pk: UUID) -> Response:
        return self.object_response(show_preview(draft_with_id(pk, viewer=self.user), viewer=self.user))

    def destroy(self, request: Request, pk: UUID) -> Response:
        upgrades.discard(draft_with_id(pk, viewer=self.user), **self.body(DeclineSerializer), actor=self.user)
        return Response(status=204)

    @extend_schema(request={"application/json": ConfirmationSerializer}, responses=ServerSerializer)
    def confirm(self, request: Request, pk: UUID) -> Response:
        draft = draft_with_id(pk, viewer=self.user)
        server = upgrades.confirm(draft, **self.body(ConfirmationSerializer), actor=self.user)
        return Response(ServerSerializer(revision_with_server(server)).data)

    def _from_files(self, body: dict[str, Any], server: Server | None) -> Draft:
        files = {name: upload.read() for name, upload in body.items()}
        if files.keys() == {"archive"}:
            return drafts.draft_from_archive(files["archive"], server=server, actor=self.user)
        if files.keys() == {"package_json", "manifest"}:
            return drafts.draft_from_folder(files["package_json"], files["manifest"], server=server, actor=self.user)
        raise Refusal("Upload either archive, or both package_json and manifest.")

    def _from_json(self, body: dict[str, Any], server: Server | None) -> Draft:
        if body.keys() == {"git"}:
            given = {name: text for name, text in body["git"].items() if text}
            return drafts.draft_from_git(**given, server=server, actor=self.user)
        if body.keys() == {"registry"} and not server:
            asked = body["registry"]
            listing = fetch_listing(asked["name"], asked.get("version", ""), actor=self.user)
            choices = {name: asked[name] for name in asked.keys() & {"package", "secrets", "hosts"}}
            return draft_from_listing(listing, asked.get("variables", {}), **choices, actor=self.user)
        base_id = None
        if server and "base_revision" in body and body.keys() & {"manifest", "hosted"}:
            base_id = revision_numbered(server, body.pop("base_revision")).pk
        if body.keys() == {"manifest"}:
            return drafts.draft_from_manifest(body["manifest"], server=server, base_id=base_id, actor=self.user)
        if body.keys() - {"relock"} == {"hosted"}:
            hosted = body.pop("hosted")
            return draft_from_hosted(hosted, **body, server=server, base_id=base_id, keeps_ids=True, actor=self.user)
        if body.keys() == {"revision"} and server:
            return drafts.draft_from_revision(revision_numbered(server, body["revision"]), actor=self.user)
        if "base_revision" in body:
            raise Refusal("base_revision goes with server and manifest, or hosted.", field="base_revision")
        raise Refusal("Give exactly one of: git; manifest; hosted; server and revision; registry; an upload.")
