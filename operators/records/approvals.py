"""Admin pages for calls that waited for a person. They are read-only, and never show arguments."""

from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from core import links
from operators.common.base import HubAdmin
from sessions.approvals.outcomes import summary
from sessions.approvals.states import approvals_in_state, state_of
from sessions.models import Approval


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(Approval.State.choices)

    def queryset(self, request: HttpRequest, queryset: QuerySet[Approval]) -> QuerySet[Approval]:
        state = self.value()
        return queryset.filter(approvals_in_state(state)) if state in Approval.State.values and state else queryset


@admin.register(Approval)
class ApprovalAdmin(HubAdmin[Approval]):
    list_display = ["asked_at", "member", "qualifier", "tool", "current_state", "decider"]
    list_filter = ["asked_at", StateFilter]
    list_select_related = ["session__member", "session__workspace"]
    search_fields = ["session__member__username", "qualifier", "server", "tool", "decider"]
    details = ("what_became_of_it", "session", "server", "destination", "rule_number", "decided_at", "spent_at")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Approval]:
        return super().get_queryset(request).defer("sealed_arguments")

    def view_on_site(self, approval: Approval) -> str:
        return links.approval(approval.pk)

    def member(self, approval: Approval) -> str:
        return str(approval.session.member)

    @admin.display(description="state")
    def current_state(self, approval: Approval) -> str:
        return state_of(approval)

    def what_became_of_it(self, approval: Approval) -> str:
        return summary(approval)
