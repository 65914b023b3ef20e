"""What waits for this person, and what they wait for."""

from __future__ import annotations

from django.core.paginator import Page
from django.db.models import Count, OuterRef, Prefetch, Q, Subquery
from django.http import HttpResponse
from django.urls import path

from console.common.pages import Request, page, paged, view
from installations.health.readiness import waiting_pins
from installations.policy_changes import HELD_BACK, servers_awaiting_approval, why_held_back
from installations.scopes import visible_installations
from installations.upgrades.previews import requested_drafts
from packages.drafts import live_drafts
from packages.models import Server
from plugins.drafts import requested_plugins, visible_plugin_drafts
from plugins.workspace_plugins import plugins_needing_someone
from policy.denial import Code
from policy.endpoints import endpoints_at
from workspaces.access import Action, Standing

SECTION_SIZE = 15


@view("GET")
def requests(request: Request) -> HttpResponse:
    user, standing = request.user, Standing.of(request.user)
    may_approve = standing.may(Action.MANAGE_POLICY)
    installations = visible_installations(user).order_by("name", "pk")

    held_back = installations.filter(HELD_BACK)
    servers = servers_awaiting_approval().prefetch_related(Prefetch("installations", held_back, to_attr="held_back"))
    if not may_approve:
        servers = servers.filter(Q(added_by=user) | Q(pk__in=held_back.values("server")))
    unreviewed = waiting_pins(user.pk).filter(installation=OuterRef("pk")).values("installation")
    waiting = Subquery(unreviewed.annotate(names=Count("name", distinct=True)).values("names"))
    drifted = installations.annotate(waiting=waiting).filter(waiting__gt=0)
    reviewable = standing.where(Action.APPROVE_TOOLS)
    lacking = Q(check_code__in=[Code.NEEDS_VALUE, Code.NEEDS_CONNECTION])

    sections = {
        "servers": servers,
        "upgrades": requested_drafts(user),
        "plugin_requests": requested_plugins(user),
        "plugins": plugins_needing_someone(user),
        "tools": drifted.filter(reviewable),
        "credentials": installations.filter(lacking, standing.where(Action.MANAGE_INSTALLATIONS)),
        "own_upgrades": live_drafts()
        .filter(reader=user)
        .exclude(requested_at=None)
        .select_related("reader")
        .defer("icon_file"),
        "own_plugins": visible_plugin_drafts(standing).filter(reader=user).exclude(requested_at=None),
        "others_tools": drifted.exclude(reviewable),
    }
    pages = {name: paged(request, rows, size=SECTION_SIZE, parameter=name) for name, rows in sections.items()}
    return page(request, "requests/list", may_approve=may_approve, reasons=_with_reasons(pages["servers"]), **pages)


def _with_reasons(servers: Page[Server]) -> list[tuple[Server, list[str]]]:
    approved = endpoints_at(server.revision.origin for server in servers)

    def reasons(server: Server) -> list[str]:
        if server.revision.origin not in approved:
            return [f"No Endpoint covers {server.revision.origin}."]
        return list(dict.fromkeys(map(why_held_back, vars(server)["held_back"])))

    return [(server, reasons(server)) for server in servers]


urlpatterns = [path("requests/", requests, name="requests")]
