"""Adds refusals, fingerprints and authentication to the OpenAPI schema, which the views alone don't show."""

from __future__ import annotations

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter, extend_schema_field
from rest_framework import serializers

_FINGERPRINT = OpenApiParameter(
    "fingerprint",
    description="From the same path under deletion-previews/. The request is refused if that list has changed.",
)


@extend_schema_field({"type": "array", "items": {"oneOf": [{"type": "string"}, {"type": "integer"}]}})
class _PathField(serializers.ListField):
    pass


class ProblemDetailSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(help_text="The kind of problem, such as missing. More codes may be added.")
    field = _PathField(help_text="The keys and list indexes that lead to its field. Empty if it is about no one field.")
    message = serializers.CharField(help_text="Its line, without the file or field that starts the line.")


class ProblemsSerializer(serializers.Serializer[Any]):
    problems = serializers.ListField(child=serializers.CharField(), help_text="One line for each problem.")
    details = ProblemDetailSerializer(many=True, help_text="The same problems, in the same order.")


class HubSchema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        if operation := super().get_operation(*args, **kwargs):
            problems = self.resolve_serializer(ProblemsSerializer, "response").ref
            content = {"application/json": {"schema": problems}}
            operation["responses"]["4XX"] = {"description": "A refusal, one problem a line.", "content": content}
        return operation

    def get_override_parameters(self) -> list[Any]:
        is_confirmable = self.method == "DELETE" and hasattr(self.view, "destroyed")
        return [*super().get_override_parameters(), *([_FINGERPRINT] if is_confirmable else [])]


class ApiTokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "api.common.authentication.ApiTokenAuthentication"
    name = "apiToken"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        return {"type": "http", "scheme": "bearer"}
