"""Admin for MCP servers and Drafts. Neither can be edited here: only a confirmed Draft changes a server."""

from __future__ import annotations

from typing import Any, TypeVar

from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpRequest

from core import links
from core.confirmations import DestroyedItem
from installations.deletion import deletion_previews
from installations.models import Installation
from installations.upgrades import confirming
from operators.common.actions import action_for_each_row
from operators.common.base import HubAdmin
from operators.common.display import lines, list_link
from packages.icons.storing import queue_icon_fetch
from packages.models import BaseDraft, Draft, Revision, Server
from packages.newer_versions import queue_look
from workspaces.models import User

_Draft = TypeVar("_Draft", bound=BaseDraft)


@admin.register(Server)
class ServerAdmin(HubAdmin[Server]):
    list_display = ["id", "name", "version", "source_kind", "url", "installed", "upgrade_available"]
    list_filter = ["source_kind", ("newer_label", admin.EmptyFieldListFilter), "added_at"]
    list_select_related = ["current"]
    search_fields = [
        "id",
        "current__display_name",
        "current__origin",
        "current__manifest__mcp__program__package",
        "git_url",
    ]
    details = ("git_url", "git_folder", "listed_by", "digest", "history", "added_by", "added_at")
    ordering = ["id"]
    actions = ["look_for_upgrade", "fetch_icon"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Server]:
        return super().get_queryset(request).annotate(installation_count=Count("installations"))

    def view_on_site(self, server: Server) -> str:
        return links.server(server.pk)

    def destroy(self, server: Server, actor: User) -> None:
        confirming.delete_server(server, actor=actor)

    def destroyed(self, row: Server) -> list[DestroyedItem]:
        return deletion_previews.destroyed_with_server(row)

    @admin.display(ordering="current__display_name")
    def name(self, server: Server) -> str:
        return server.revision.display_name

    def version(self, server: Server) -> str:
        return server.revision.pin

    @admin.display(description="URL or package", ordering="current__origin")
    def url(self, server: Server) -> str:
        program = server.definition.program
        return f"Hosted: {program.package_label}" if program else server.definition.url

    @admin.display(description="Installations", ordering="installation_count")
    def installed(self, server: Any) -> str:
        return list_link(Installation, server.installation_count, server=server.pk)

    @admin.display(description="Publisher")
    def listed_by(self, server: Server) -> str:
        return server.publisher_label or server.definition.about.publisher or "none"

    @admin.display(description="Digest")
    def digest(self, server: Server) -> str:
        return program.digest if (program := server.definition.program) else "none"

    def upgrade_available(self, server: Server) -> str:
        return server.newer_label or "no"

    @admin.display(description="Revisions")
    def history(self, server: Server) -> str:
        return list_link(Revision, server.revision.number, server=server.pk)

    @action_for_each_row("Look for an Upgrade", "Looking for Upgrades of")
    def look_for_upgrade(self, server: Server, actor: User) -> None:
        queue_look(server)

    @action_for_each_row("Fetch the icon again", "Fetching the icons of")
    def fetch_icon(self, server: Server, actor: User) -> None:
        queue_icon_fetch(server)


class BaseDraftAdmin(HubAdmin[_Draft]):
    """Operators may decline any request, but discard only their own Drafts."""

    delete_label = "Discard"
    delete_warning = "A request is declined. Other people's Drafts are their own, and expire by themselves."

    def has_delete_permission(self, request: HttpRequest, obj: _Draft | None = None) -> bool:
        is_open_to_them = obj is None or obj.requested_at is not None or obj.reader == request.user
        return is_open_to_them and super().has_delete_permission(request, obj)

    def why_refused(self, draft: _Draft) -> str:
        return lines(draft.problems)


@admin.register(Draft)
class DraftAdmin(BaseDraftAdmin[Draft]):
    list_display = ["__str__", "version", "state", "reader", "source_kind", "requested_at", "expires_at"]
    list_filter = ["state", "source_kind", ("requested_at", admin.EmptyFieldListFilter)]
    list_select_related = ["reader"]
    search_fields = ["name", "reader__username", "git_url"]
    details = ("git_url", "git_ref", "git_folder", "commit", "why_refused")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Draft]:
        return super().get_queryset(request).defer(*Draft.UPLOAD_FIELDS, "icon_file")

    def destroy(self, draft: Draft, actor: User) -> None:
        confirming.discard(draft, actor=actor)
