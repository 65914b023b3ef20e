"""The API for looking in a server's git repo or package registry for a newer version now."""

from __future__ import annotations

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from api.common.base import Resource
from api.servers.servers import ServerSerializer, revision_with_server
from packages.catalogue import server_with_id
from packages.models import Server
from packages.newer_versions import check_now


class UpgradeChecks(Resource):
    serializer_class = ServerSerializer
    queryset = Server.objects.none()

    @extend_schema(
        request=None, description="Waits for the git host or the registry. `upgrade_available` has what was found."
    )
    def check(self, request: Request, pk: str) -> Response:
        server = check_now(server_with_id(pk, viewer=self.user), actor=self.user)
        return self.object_response(revision_with_server(server))
