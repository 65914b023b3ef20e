"""The API for a plugin's local servers, and for hosting them."""

from __future__ import annotations

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.common.base import Resource, StrictSerializer, optional_text, text_list
from plugins.hosting import changes
from plugins.hosting.local_servers import (
    LocalServerState,
    Stage,
    local_server_named,
    local_servers_of,
    servers_that_fit,
)
from plugins.models import Plugin
from plugins.workspace_plugins import plugin_named
from workspaces.teams.workspaces import workspace_named


class HostingSerializer(StrictSerializer):
    name = serializers.CharField()
    stage = serializers.CharField(help_text=", ".join(Stage))
    summary = serializers.CharField()
    credentials = text_list(help_text="Its variables that agents can read for as long as it is local.")
    hosted = serializers.DictField(source="proposal.data", allow_null=True, help_text="What hosting it would make.")
    why_not = serializers.CharField(help_text="Why it can't be hosted, if it can't.")
    draft = serializers.UUIDField(source="draft_id", allow_null=True, help_text="The Draft that waits to be confirmed.")
    server = serializers.CharField(source="server.pk", allow_null=True)
    qualifier = serializers.CharField(source="hosting.qualifier", allow_null=True, help_text="To install it under.")
    installation = serializers.IntegerField(source="installation.pk", allow_null=True)
    problems = serializers.SerializerMethodField(help_text="Its Installation's.")
    warnings = text_list()
    is_outdated = serializers.BooleanField(help_text="The plugin has changed it since the hosted one was last edited.")
    effects_of_unhosting = serializers.CharField()

    def get_problems(self, state: LocalServerState) -> list[str]:
        return state.status.problems if state.status else []


class OneHostingSerializer(HostingSerializer):
    servers_that_fit = serializers.SerializerMethodField(help_text="Hosted servers of the same package.")

    def get_servers_that_fit(self, state: LocalServerState) -> list[str]:
        return [each.pk for each in servers_that_fit(self.context["view"].get_object(), state)]


class HostSerializer(StrictSerializer):
    name = optional_text(help_text="Of the new server.")
    hosts = text_list(required=False, help_text="Of the new server. By default, those that its settings name.")
    server = optional_text(source="server_id", help_text="One of servers_that_fit, in place of a new server.")


class UpdateDraftSerializer(StrictSerializer):
    draft = serializers.UUIDField(source="pk")


class LocalServers(Resource):
    serializer_class = OneHostingSerializer
    queryset = Plugin.objects.none()
    pagination_class = None

    def get_object(self) -> Plugin:
        return plugin_named(workspace_named(self.kwargs["name"], viewer=self.user), self.kwargs["plugin"])

    @extend_schema(responses=HostingSerializer(many=True))
    def list(self, request: Request, **kwargs: Any) -> Response:
        return Response(HostingSerializer(local_servers_of(self.get_object()), many=True).data)

    def retrieve(self, request: Request, local: str, **kwargs: Any) -> Response:
        return self.object_response(local_server_named(self.get_object(), local))

    @extend_schema(request=HostSerializer)
    def host(self, request: Request, local: str, **kwargs: Any) -> Response:
        plugin = self.get_object()
        return self.object_response(changes.host(plugin, local, **self.body(HostSerializer), actor=self.user))

    @extend_schema(request=None, responses={201: UpdateDraftSerializer})
    def draft_update(self, request: Request, local: str, **kwargs: Any) -> Response:
        return Response(
            UpdateDraftSerializer(changes.draft_update(self.get_object(), local, actor=self.user)).data, 201
        )

    @extend_schema(request=None)
    def unhost(self, request: Request, local: str, **kwargs: Any) -> Response:
        return self.object_response(changes.unhost(self.get_object(), local, actor=self.user))
