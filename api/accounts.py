"""Connecting an Installation to an OAuth account."""

from __future__ import annotations

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.base import Shape, optional_text, texts
from api.installations import OfInstallations
from installations.oauth import connect, device, setup
from workspaces.people import people_named


class AuthorizationSerializer(Shape):
    authorize_url = serializers.URLField()


class DeviceSignInSerializer(Shape):
    sign_in = serializers.CharField()
    user_code = serializers.CharField()
    verification_uri = serializers.URLField()
    interval = serializers.IntegerField()


class DevicePollSerializer(Shape):
    sign_in = serializers.CharField(write_only=True)
    connected = serializers.BooleanField(read_only=True)
    interval = serializers.IntegerField(read_only=True, allow_null=True, help_text="Seconds until the next poll.")


class DisconnectionSerializer(Shape):
    member = serializers.CharField(write_only=True, required=False, help_text="Whose personal account; else yours.")
    revoked = serializers.BooleanField(read_only=True, help_text="Whether the issuer also revoked the grant.")


class ConnectionSerializer(Shape):
    member = serializers.CharField(allow_null=True, help_text="Null for the shared account.")
    issuer = serializers.CharField()
    connected_by = serializers.CharField()
    connected_at = serializers.DateTimeField()
    scopes = texts()
    wanted_scopes = texts(allow_null=True)
    lost = serializers.CharField(help_text="Why it needs reconnecting. Empty while it works.")


class ConnectionListSerializer(Shape):
    results = ConnectionSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class OAuthClientSerializer(Shape):
    client_id = serializers.CharField()
    client_secret = optional_text()


class Accounts(OfInstallations):
    serializer_class = ConnectionListSerializer

    def retrieve(self, request: Request, pk: int) -> Response:
        return self.one({"results": connect.visible_connections(self.get_object(), self.user), "next": None})

    @extend_schema(request=None, responses=AuthorizationSerializer)
    def connect(self, request: Request, pk: int) -> Response:
        return Response({"authorize_url": connect.begin_sign_in(self.get_object(), actor=self.user)})

    @extend_schema(request=None, responses=DeviceSignInSerializer, description="409 if the issuer has no device flow.")
    def begin_device(self, request: Request, pk: int) -> Response:
        return Response(DeviceSignInSerializer(device.begin_device_sign_in(self.get_object(), actor=self.user)).data)

    @extend_schema(request=DevicePollSerializer, responses=DevicePollSerializer)
    def poll_device(self, request: Request, pk: int) -> Response:
        self.get_object()
        interval = device.poll_device_sign_in(self.body(DevicePollSerializer)["sign_in"], actor=self.user)
        return Response({"connected": interval is None, "interval": interval})

    @extend_schema(request=DisconnectionSerializer, responses=DisconnectionSerializer)
    def disconnect(self, request: Request, pk: int) -> Response:
        installation, name = self.get_object(), self.body(DisconnectionSerializer).get("member")
        member = people_named([name], field="member").pop() if name else None
        return Response({"revoked": connect.disconnect(installation, member=member, actor=self.user)})

    @extend_schema(request=OAuthClientSerializer, responses={204: None})
    def set_client(self, request: Request, pk: int) -> Response:
        setup.set_client(self.get_object(), **self.body(OAuthClientSerializer), actor=self.user)
        return Response(status=204)

    @extend_schema(responses={204: None})
    def clear_client(self, request: Request, pk: int) -> Response:
        setup.clear_client(self.get_object(), actor=self.user)
        return Response(status=204)
