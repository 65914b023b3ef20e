"""An MCP server's page, with checking for an Upgrade, going back to a Revision, and deleting."""

from __future__ import annotations

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse

from console.common.pages import Request, confirmation_page, errors_as_messages, page, requested_page, view
from console.policy.server_review_form import review_form
from installations.deletion import deletion_previews
from installations.health.readiness import statuses
from installations.policy.build_approval import approved_builds
from installations.scoping.visibility import visible_installations
from installations.upgrades.confirming import delete_server
from installations.upgrades.previews import may_change_server
from packages.catalogue import revision_numbered, server_with_id
from packages.drafts import draft_from_revision
from packages.hosted.drafts import draft_of_newer_version
from packages.newer_versions import check_now
from workspaces.permissions import Action, Permissions

ROWS_SHOWN = 10


@view("GET")
def server_page(request: Request, server_id: str) -> HttpResponse:
    server, permissions = server_with_id(server_id, viewer=request.user), Permissions.of(request.user)
    theirs = visible_installations(request.user).filter(server=server).annotate(repo_count=Count("repos"))
    installations = requested_page(request, theirs.order_by("name", "pk"), size=ROWS_SHOWN)
    states = statuses(list(installations), request.user.pk)
    builds = approved_builds(server.pk) if server.definition.program else []
    return page(
        request,
        "servers/server",
        server=server,
        approval=review_form(None, server),
        builds=requested_page(request, builds, size=ROWS_SHOWN, parameter="builds"),
        installations=installations,
        installed=[(each, states[each.pk]) for each in installations],
        elsewhere=server.installations.count() - installations.paginator.count,
        revisions=requested_page(request, server.revisions.defer("manifest"), size=ROWS_SHOWN, parameter="history"),
        may_change=may_change_server(request.user, server),
        may_install=permissions.may_anywhere(Action.MANAGE_INSTALLATIONS),
        may_request=permissions.may_anywhere(Action.SEE),
        may_approve=permissions.may(Action.MANAGE_POLICY),
    )


@view("POST")
def check_for_upgrade(request: Request, server_id: str) -> HttpResponse:
    with errors_as_messages(request):
        server = check_now(server_with_id(server_id, viewer=request.user), actor=request.user)
        # The page itself shows an Upgrade that was found.
        if not server.newer_label:
            source = server.definition.program.registry_name if server.definition.program else "The repo"
            messages.success(request, f"{source} has nothing newer than {server.revision.pin}.")
    return redirect("console:server", server_id)


@view("POST")
def read_newer_version(request: Request, server_id: str) -> HttpResponse:
    server = server_with_id(server_id, viewer=request.user)
    with errors_as_messages(request):
        return redirect("console:draft", draft_of_newer_version(server, actor=request.user).pk)
    return redirect("console:server", server_id)


@view("POST")
def go_back(request: Request, server_id: str, number: int) -> HttpResponse:
    revision = revision_numbered(server_with_id(server_id, viewer=request.user), number)
    return redirect("console:draft", draft_from_revision(revision, actor=request.user).pk)


@view("GET", "POST")
def delete(request: Request, server_id: str) -> HttpResponse:
    server = server_with_id(server_id, viewer=request.user)
    name = server.revision.display_name

    def act() -> HttpResponse:
        delete_server(server, actor=request.user)
        messages.success(request, f"Deleted {name}.")
        return redirect("console:mcp")

    return confirmation_page(
        request,
        f"Delete {name}?",
        destroyed=lambda: deletion_previews.destroyed_with_server(server, request.user),
        act=act,
        note="Running Sessions lose its tools at once." if server.installations.exists() else "",
        button="Delete the server",
        back=reverse("console:server", args=[server.pk]),
    )


urlpatterns = [
    path("mcp/servers/<server_id:server_id>/", server_page, name="server"),
    path("mcp/servers/<server_id:server_id>/check/", check_for_upgrade, name="check_server"),
    path("mcp/servers/<server_id:server_id>/newer/", read_newer_version, name="newer_version"),
    path("mcp/servers/<server_id:server_id>/revisions/<int:number>/", go_back, name="go_back"),
    path("mcp/servers/<server_id:server_id>/delete/", delete, name="delete_server"),
]
