"""The API's field for rules."""

from __future__ import annotations

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from api.common.base import StrictSerializer, text_list
from policy.call_rules.rules import Approvers, Then


class RuleSerializer(StrictSerializer):
    tools = text_list(help_text="Patterns over the server's own names for its tools.")
    when = serializers.CharField(required=False, allow_blank=True, allow_null=True, help_text="A condition in CEL.")
    then = serializers.ChoiceField([each.value for each in Then])
    approvers = serializers.ChoiceField([each.value for each in Approvers], required=False, allow_null=True)


class AnyJsonField(serializers.JSONField):
    def to_internal_value(self, data: Any) -> Any:
        # DRF encodes the value again, deeper in the stack than where the body was parsed.
        try:
            return super().to_internal_value(data)
        except RecursionError:
            raise serializers.ValidationError("It nests too deeply.") from None


@extend_schema_field(RuleSerializer(many=True))
class RulesField(AnyJsonField):
    """Passes the rules on as they came. The service checks their shape too, and so numbers every problem alike."""

    def __init__(self, help_text: str, *, allow_null: bool = False) -> None:
        super().__init__(required=False, allow_null=allow_null, help_text=help_text)
