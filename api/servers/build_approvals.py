"""The API by which an operator approves a hosted server's build."""

from __future__ import annotations

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.common.base import OperatorResource, StrictSerializer, text_list
from api.policy import EndpointSerializer
from installations.policy.build_approval import approve_build
from packages.catalogue import server_with_id
from packages.models import Server


class BuildApprovalSerializer(StrictSerializer):
    digest = serializers.CharField(help_text="The server's `digest`, as you reviewed it.")
    release = text_list(required=False, help_text="The keys of the secrets that the build may be given.")


class BuildApprovals(OperatorResource):
    serializer_class = EndpointSerializer
    queryset = Server.objects.none()

    @extend_schema(request=BuildApprovalSerializer, responses=EndpointSerializer)
    def approve(self, request: Request, pk: str) -> Response:
        server = server_with_id(pk, viewer=self.user)
        return self.object_response(approve_build(server, **self.body(BuildApprovalSerializer), actor=self.user))
