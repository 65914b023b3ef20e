"""Admin pages for the Gateway's call records."""

from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from gateway.models import Call
from operators.common.base import HubAdmin


class OutcomeFilter(admin.SimpleListFilter):
    """A filter with fixed choices. Django's default would read every record to find them."""

    title = parameter_name = "outcome"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(outcome, outcome) for outcome in Call.OUTCOMES]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Call]) -> QuerySet[Call]:
        return queryset.filter(outcome=self.value()) if self.value() else queryset


@admin.register(Call)
class CallAdmin(HubAdmin[Call]):
    list_display = ["at", "member", "repo", "qualifier", "method", "tool", "outcome", "duration"]
    list_filter = ["at", OutcomeFilter]
    search_fields = ["member", "repo", "qualifier", "server", "tool"]
    details = ("server", "session_id")
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    @admin.display(ordering="duration_ms")
    def duration(self, call: Call) -> str:
        return f"{call.duration_ms:,.0f} ms"
