"""Workspaces' secrets, whose values go in and never come out."""

from __future__ import annotations

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.base import Resource, Shape, optional_text
from plugins.secrets import delete_secret, set_secret
from workspaces.models import Secret
from workspaces.secrets import visible_secrets
from workspaces.teams import workspace_named


class SecretSerializer(Shape):
    workspace = serializers.CharField()
    name = serializers.CharField()
    value = serializers.CharField(write_only=True, allow_blank=True, trim_whitespace=False)
    mount = serializers.BooleanField(write_only=True, required=False, help_text="Also add it to secret_mounts.")
    withheld = serializers.BooleanField(
        source="is_withheld", read_only=True, help_text="A remote server has named it, so no agent gets this value."
    )
    set_by = serializers.CharField(read_only=True)
    set_at = serializers.DateTimeField(read_only=True)


class SecretQuerySerializer(Shape):
    workspace = optional_text()


class Secrets(Resource):
    serializer_class = SecretSerializer
    queryset = Secret.objects.none()

    @extend_schema(parameters=[SecretQuerySerializer])
    def list(self, request: Request) -> Response:
        found, name = visible_secrets(self.user), self.query(SecretQuerySerializer).get("workspace")
        return self.page(found.filter(workspace=workspace_named(name, viewer=self.user)) if name else found)

    def create(self, request: Request) -> Response:
        body = self.body()
        workspace = workspace_named(body.pop("workspace"), viewer=self.user)
        return self.one(set_secret(workspace, **body, actor=self.user), 201)

    def destroy(self, request: Request, name: str, secret: str) -> Response:
        delete_secret(workspace_named(name, viewer=self.user), secret, actor=self.user)
        return Response(status=204)
