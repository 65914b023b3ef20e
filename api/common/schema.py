"""What the OpenAPI schema can't tell from the views alone."""

from __future__ import annotations

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers

_FINGERPRINT = OpenApiParameter(
    "fingerprint", description="From the same path under losses/. The request is refused if that list has changed."
)


class ProblemsSerializer(serializers.Serializer[Any]):
    problems = serializers.ListField(child=serializers.CharField())


class HubSchema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        if operation := super().get_operation(*args, **kwargs):
            problems = self.resolve_serializer(ProblemsSerializer, "response").ref
            content = {"application/json": {"schema": problems}}
            operation["responses"]["4XX"] = {"description": "A refusal, one problem a line.", "content": content}
        return operation

    def get_override_parameters(self) -> list[Any]:
        is_confirmable = self.method == "DELETE" and hasattr(self.view, "losses")
        return [*super().get_override_parameters(), *([_FINGERPRINT] if is_confirmable else [])]


class ApiTokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "api.common.authentication.ApiTokenAuthentication"
    name = "apiToken"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        return {"type": "http", "scheme": "bearer"}
