"""The API route that restarts Sessions that still use an Installation whose qualifier a nearer one took over."""

from __future__ import annotations

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.common.base import StrictSerializer
from api.installations.installations import InstallationResource
from sessions.overridden_installations import restart_sessions_still_using
from workspaces.teams.repos import repo_named


class RestartSerializer(StrictSerializer):
    repo = serializers.CharField()


class RestartedSerializer(StrictSerializer):
    restarted = serializers.IntegerField()
    still_used_by = serializers.IntegerField(help_text="Other members' Sessions, or those past the limit of a request.")


class SessionRestarts(InstallationResource):
    serializer_class = RestartSerializer

    @extend_schema(responses=RestartedSerializer)
    def restart(self, request: Request, pk: int) -> Response:
        installation, repo = self.get_object(), repo_named(self.body()["repo"], viewer=self.user)
        restarted, left = restart_sessions_still_using(installation, repo, actor=self.user)
        return Response(RestartedSerializer({"restarted": restarted, "still_used_by": left}).data)
