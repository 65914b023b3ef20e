"""API resources for who has entered personal keys at an Installation. No value is ever shown."""

from __future__ import annotations

from collections.abc import Sequence

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.common.base import StrictSerializer, text_list
from api.installations.installations import InstallationResource
from core.confirmations import DestroyedItem
from installations.credentials import personal_keys
from installations.models import Installation
from workspaces.models import User


class KeyHolderSerializer(StrictSerializer):
    member = serializers.CharField()
    keys_with_values = text_list()
    set_at = serializers.DateTimeField(help_text="When the latest of them was entered.")


class KeyHolderListSerializer(StrictSerializer):
    results = KeyHolderSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class KeyHolders(InstallationResource):
    serializer_class = KeyHolderListSerializer

    def retrieve(self, request: Request, pk: int) -> Response:
        return self.object_response({"results": personal_keys.key_holders(self.get_object(), self.user), "next": None})


class MemberValues(InstallationResource):
    serializer_class = KeyHolderSerializer

    def destroyed(self) -> Sequence[DestroyedItem]:
        return personal_keys.destroyed_by_removing(*self._installation_and_member(), actor=self.user)

    def destroy(self, request: Request, pk: int, holder: str) -> Response:
        with self.confirmed_change():
            personal_keys.remove_member_values(*self._installation_and_member(), actor=self.user)
        return Response(status=204)

    def _installation_and_member(self) -> tuple[Installation, User]:
        installation = self.get_object()
        return installation, personal_keys.holder_named(installation, self.kwargs["holder"], self.user)
