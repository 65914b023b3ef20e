"""What all of the API's resources share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from workspaces.access import Action, require
from workspaces.models import User


class Shape(serializers.Serializer[Any]):
    """The shape of a body. The rules about its values are the services'."""

    def to_internal_value(self, data: Any) -> Any:
        # A mistyped `allowed_tools` or `workspaces`, if ignored, would leave something open.
        if isinstance(data, Mapping) and (unknown := sorted(data.keys() - self.fields.keys())):
            raise serializers.ValidationError(dict.fromkeys(unknown, "There is no such field."))
        return super().to_internal_value(data)


def texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), max_length=10_000, **options)


def optional_text(**options: Any) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, **options)


class Resource(GenericViewSet[Any]):
    """A subclass's `get_queryset` holds only what the caller may see, so the rest is a 404."""

    ordering = "id"
    # Whether a token of the `sessions` scope may write here.
    runs_sessions = False

    @property
    def user(self) -> User:
        assert isinstance(self.request.user, User)
        return self.request.user

    def body(self, shape: type[Shape] | None = None) -> dict[str, Any]:
        parsed = (shape or self.get_serializer_class())(data=self.request.data, partial=self.request.method == "PATCH")
        parsed.is_valid(raise_exception=True)
        return dict(parsed.validated_data)

    def query(self, shape: type[Shape]) -> dict[str, Any]:
        given = {name: value for name, value in self.request.query_params.items() if name not in ("cursor", "limit")}
        parsed = shape(data=given)
        parsed.is_valid(raise_exception=True)
        return dict(parsed.validated_data)

    def one(self, subject: object, status: int = 200) -> Response:
        return Response(self.get_serializer(subject).data, status)

    def page(self, rows: QuerySet[Any], prepare: Callable[[list[Any]], list[Any]] = list) -> Response:
        shown = prepare(list(self.paginate_queryset(rows) or ()))
        return self.get_paginated_response(self.get_serializer(shown, many=True).data)


class OperatorsOnly(Resource):
    needs = Action.MANAGE_POLICY

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        require(self.user, self.needs)

    def retrieve(self, request: Request, pk: int | str) -> Response:
        return self.one(self.get_object())

    def list(self, request: Request) -> Response:
        return self.page(self.get_queryset())
