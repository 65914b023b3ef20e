"""The API for what an Installation's hosted server has lately written, and the names that it was refused."""

from __future__ import annotations

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.common.base import StrictSerializer
from api.installations.installations import InstallationResource
from installations.hosted.output import recent_output


class OutputLineSerializer(StrictSerializer):
    at = serializers.DateTimeField()
    kind = serializers.CharField(help_text="stderr; or exited, for the runner's words on how a process ended.")
    text = serializers.CharField()


class RefusedNameSerializer(StrictSerializer):
    at = serializers.DateTimeField()
    name = serializers.CharField()
    host = serializers.CharField(help_text="What to add to the server's hosts. Empty if adding it would not help.")
    note = serializers.CharField(help_text="Why it would not.")


class OutputSerializer(StrictSerializer):
    lines = OutputLineSerializer(many=True, help_text="Masked. The oldest is first.")
    refused = RefusedNameSerializer(many=True)


class Output(InstallationResource):
    serializer_class = OutputSerializer

    def retrieve(self, request: Request, pk: int) -> Response:
        return self.object_response(recent_output(self.get_object(), actor=self.user))
