"""Admin pages for Sessions and their pins."""

from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from core import links
from operators.common.actions import action_for_each_row
from operators.common.base import HubAdmin
from operators.common.display import lines
from sessions import lifecycle
from sessions.models import Pin, Session
from sessions.overview import overview
from workspaces.models import User


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return Session.State.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet[Session]) -> QuerySet[Session]:
        state = self.value()
        return queryset.filter(lifecycle.in_state(state)) if state and state in Session.State.values else queryset


@admin.register(Session)
class SessionAdmin(HubAdmin[Session]):
    list_display = ["__str__", "state", "member", "workspace", "repo", "client", "limits", "started_at", "last_seen_at"]
    list_filter = [StateFilter, "is_for_client", "has_search", "is_read_only", "workspace", "started_at"]
    list_select_related = ["member", "workspace", "repo", "sign_in"]
    search_fields = ["name", "^id", "member__username", "repo__name", "sign_in__destination"]
    details = (
        "id",
        "signed_in_as",
        "has_search",
        "only_these_tools",
        "ends_at",
        "pinned_at",
        "ended_at",
        "pinned",
        "warnings",
        "a_restart_would_change",
    )
    actions = ["restart", "sleep", "wake", "end"]

    def view_on_site(self, session: Session) -> str:
        return links.session(session.pk)

    def state(self, session: Session) -> str:
        return str(session.state.label)

    @admin.display(description="Client's code went to")
    def client(self, session: Session) -> str | None:
        return session.sign_in.destination if session.is_for_client else None

    @admin.display(description="Client id")
    def signed_in_as(self, session: Session) -> str | None:
        return session.sign_in.client_identifier if session.is_for_client else None

    def limits(self, session: Session) -> str | None:
        return session.limits_in_words or None

    def only_these_tools(self, session: Session) -> str | None:
        return None if session.only is None else lines(session.only or ["No tool"])

    def pinned(self, session: Session) -> str:
        return lines(f"{pin.qualifier}: {pin.revision}" for pin in overview(session).pins)

    def warnings(self, session: Session) -> str:
        return lines(overview(session).warnings)

    @admin.display(description="A Restart would change")
    def a_restart_would_change(self, session: Session) -> str:
        return lines(overview(session).restart_changes)

    @action_for_each_row("Restart", "Restarted")
    def restart(self, session: Session, actor: User) -> None:
        lifecycle.restart(session, actor=actor)

    @action_for_each_row("Put to sleep", "Put to sleep")
    def sleep(self, session: Session, actor: User) -> None:
        lifecycle.sleep(session, actor=actor)

    @action_for_each_row("Wake", "Woke")
    def wake(self, session: Session, actor: User) -> None:
        lifecycle.wake(session, actor=actor)

    @action_for_each_row("End", "Ended", warning="Their tokens stop working at once, and for good.")
    def end(self, session: Session, actor: User) -> None:
        lifecycle.end(session, actor=actor)


@admin.register(Pin)
class PinAdmin(HubAdmin[Pin]):
    """Lets an operator find the Sessions that still have an old Revision."""

    list_display = ["qualifier", "session", "installation", "revision"]
    list_filter = [("session__ended_at", admin.EmptyFieldListFilter), "session__workspace"]
    list_select_related = ["session", "installation", "revision"]
    search_fields = ["qualifier", "revision__server__id", "revision__version", "session__member__username"]
    ordering = ["-id"]
