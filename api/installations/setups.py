"""The API resource for Setups: installing a server, or asking a maintainer to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.common.base import Resource, StrictSerializer, optional_text, text_list
from api.installations.installations import UsersSerializer
from formats.refusal import NotFound
from installations.editing.install import Fields
from installations.models import Installation, Setup
from installations.scoping.visibility import visible_installations
from installations.setup import lifecycle
from installations.setup.installing import Choices
from installations.setup.lookups import visible_setups, waits_for_a_maintainer
from installations.setup.progress import Progress, progress_of
from packages.catalogue import server_with_id
from workspaces.permissions import Permissions
from workspaces.teams.workspaces import workspace_named

_CHOSEN = ("name", "qualifier", "scope", "accounts", "headers", "preset")


class ChoicesSerializer(StrictSerializer):
    name = serializers.CharField(required=False, help_text="By default, the server's.")
    qualifier = optional_text()
    scope = serializers.CharField(required=False, help_text="repos, the default; workspace; or global.")
    repos = text_list(required=False, help_text="One that the Hub lacks is added when the server is installed.")
    accounts = serializers.CharField(required=False, help_text="shared, the default, or personal.")
    headers = serializers.DictField(child=serializers.CharField(allow_blank=True), required=False)
    preset = optional_text(help_text="Its rules: everything, the default; read-only; or ask.")
    users = UsersSerializer(
        required=False, allow_null=True, write_only=True, help_text="Who may use it. Only from a maintainer."
    )
    values = serializers.DictField(
        child=serializers.CharField(trim_whitespace=False),
        required=False,
        write_only=True,
        help_text="By key. Only from a maintainer.",
    )
    instead_of = serializers.IntegerField(
        required=False, write_only=True, help_text="An inherited Installation whose place the new one takes."
    )
    beside = serializers.BooleanField(
        required=False, write_only=True, help_text="Let Repos that already get this server get it a second time."
    )
    revision = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=2**31 - 1,
        help_text="The number of the server's Revision. Send it to grant a request whose server has changed.",
    )


class SetupSerializer(ChoicesSerializer):
    id = serializers.UUIDField(read_only=True)
    server = serializers.CharField(help_text="Null once it has been deleted.")
    workspace = serializers.CharField(required=False, allow_null=True)
    note = optional_text(help_text="For whoever answers the request.")
    started_by = serializers.CharField(read_only=True)
    started_at = serializers.DateTimeField(read_only=True)
    is_request = serializers.BooleanField(read_only=True, help_text="Whether it needed someone else.")
    state = serializers.CharField(
        read_only=True,
        help_text="requested, installed, met, declined, withdrawn, expired, dropped, removed or server_deleted.",
    )
    summary = serializers.CharField(read_only=True, help_text="What became of it, in words.")
    installation = serializers.IntegerField(read_only=True, allow_null=True)
    works = serializers.BooleanField(read_only=True)
    problems = text_list(read_only=True, help_text="What still waits.")
    server_url = serializers.CharField(read_only=True, allow_null=True)
    server_changes = text_list(read_only=True, help_text="How its server has changed since it was asked for.")

    def to_representation(self, instance: Progress) -> dict[str, Any]:
        setup, server = instance.setup, instance.setup.server
        return (
            {name: getattr(setup, name) for name in ("id", *_CHOSEN, "repos", "note", "started_at", "is_request")}
            | {name: getattr(instance, name) for name in ("state", "summary", "works", "problems")}
            | {"server": setup.server_id, "installation": setup.installation_id, "started_by": str(setup.started_by)}
            | {"workspace": setup.workspace and setup.workspace.name}
            | {"revision": server and server.revision.number, "server_url": server and server.url}
            | {"server_changes": [str(each) for each in instance.server_changes]}
        )


class SetupQuerySerializer(StrictSerializer):
    state = serializers.ChoiceField(["requested"], required=False)


class ReasonSerializer(StrictSerializer):
    reason = optional_text()


class Setups(Resource):
    queryset = Setup.objects.none()
    serializer_class = SetupSerializer
    ordering = "-started_at"

    def get_queryset(self) -> QuerySet[Setup]:
        return visible_setups(Permissions.of(self.user))

    @extend_schema(parameters=[SetupQuerySerializer])
    def list(self, request: Request) -> Response:
        rows = self.get_queryset()
        only_waiting = self.query(SetupQuerySerializer)
        return self.page_response(rows.filter(waits_for_a_maintainer()) if only_waiting else rows, self._with_progress)

    def create(self, request: Request) -> Response:
        body = self.body()
        server, note = server_with_id(body.pop("server"), viewer=self.user), body.pop("note", "")
        if body.get("workspace"):
            body["workspace"] = workspace_named(body["workspace"], viewer=self.user)
        return self._shown(lifecycle.start_setup(server, self._choices(body), note=note, actor=self.user), 201)

    def retrieve(self, request: Request, pk: str) -> Response:
        return self._shown(self.get_object())

    @extend_schema(request=ChoicesSerializer)
    def grant(self, request: Request, pk: str) -> Response:
        setup, changes = self.get_object(), self.body(ChoicesSerializer)
        asked = {name: getattr(setup, name) for name in (*_CHOSEN, "workspace")}
        if changes.get("scope", setup.scope) == Installation.Scope.REPOS:
            asked["repos"] = setup.repos
        return self._shown(lifecycle.grant(setup, self._choices(asked | changes), actor=self.user))

    @extend_schema(request=ReasonSerializer)
    def decline(self, request: Request, pk: str) -> Response:
        return self._shown(lifecycle.decline(self.get_object(), **self.body(ReasonSerializer), actor=self.user))

    def _choices(self, body: Any) -> Choices:
        repos, beside, replaced = body.pop("repos", []), body.pop("beside", False), None
        if "instead_of" in body:
            replaced = visible_installations(self.user).filter(pk=body.pop("instead_of")).first()
            if replaced is None:
                raise NotFound("There is no such Installation in your Workspaces.", field="instead_of")
        fields: Fields = body
        return Choices(fields, repos, replaced, beside)

    def _shown(self, setup: Setup, status: int = 200) -> Response:
        return self.object_response(self._with_progress([setup])[0], status)

    def _with_progress(self, setups: Sequence[Setup]) -> Any:
        return list(progress_of(setups, self.user.pk).values())
