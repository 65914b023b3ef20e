"""The admin page for Setups. A request is granted on its own page, which has the form for it."""

from __future__ import annotations

from django.contrib import admin

from core import links
from installations.models import Setup
from installations.setup import lifecycle
from operators.common.actions import action_for_each_row
from operators.common.base import HubAdmin
from workspaces.models import User


@admin.register(Setup)
class SetupAdmin(HubAdmin[Setup]):
    list_display = ["name", "state", "is_request", "started_by", "workspace", "server", "started_at"]
    list_filter = ["is_request", "workspace"]
    list_select_related = ["started_by", "workspace", "server", "installation"]
    search_fields = ["name", "started_by__username", "server__id"]
    details = ("place", "preset", "note", "installation", "decided_by", "decided_at", "reason")
    actions = ["decline"]

    def view_on_site(self, setup: Setup) -> str:
        return links.setup(setup.pk)

    @action_for_each_row("Decline", "Declined", warning="Whoever asked will see that you declined.")
    def decline(self, setup: Setup, actor: User) -> None:
        lifecycle.decline(setup, actor=actor)
