"""The MCP page: what needs someone, then every server."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, Prefetch, Q
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.urls import path

from console.common.pages import Request, page, paged, searched, view
from console.inbox_rows import inbox_rows
from console.servers.checklist import first_steps
from inbox.listing import inbox_of
from installations.health.readiness import Status, statuses
from installations.models import Installation
from installations.scopes import visible_installations
from packages.catalogue import visible_servers
from packages.models import Server
from policy.models import Endpoint
from workspaces.access import Standing
from workspaces.models import User

INSTALLATIONS_SHOWN = 3
INBOX_ITEMS_SHOWN = 6


@dataclass(frozen=True)
class Listed:
    server: Server
    is_approved: bool
    installations: list[tuple[Installation, Status]]
    more: int
    elsewhere: int


@view("GET")
def overview(request: Request) -> HttpResponse:
    search, standing = searched(request), Standing.of(request.user)
    broken_first = visible_installations(request.user).order_by("-check_code", "name", "pk")
    few = Prefetch("installations", broken_first[:INSTALLATIONS_SHOWN], to_attr="few")
    servers = visible_servers(request.user, search).order_by(Lower("current__display_name"), "pk")
    found = paged(request, servers.prefetch_related(few))
    steps = [] if search else first_steps(standing)
    inbox = paged(request, [] if search else inbox_of(standing).everything, size=INBOX_ITEMS_SHOWN, parameter="needs")
    return page(
        request,
        "servers/overview",
        search=search,
        found=found,
        listed=_listed(list(found), request.user),
        steps=steps,
        next_step=next((step for step in steps if not step.done), None),
        inbox=inbox,
        inbox_rows=inbox_rows(inbox, standing),
    )


def _listed(shown: Sequence[Server], viewer: User) -> list[Listed]:
    few: dict[str, list[Installation]] = {server.pk: vars(server)["few"] for server in shown}
    states = statuses([each for group in few.values() for each in group], viewer.pk)
    origins = [server.revision.origin for server in shown]
    approved = set(Endpoint.objects.filter(origin__in=origins).values_list("origin", flat=True))
    theirs = Count("pk", filter=Q(pk__in=visible_installations(viewer).values("pk")))
    rows = Installation.objects.filter(server__in=shown).order_by().values_list("server").annotate(seen=theirs)
    counts = {server_id: (seen, total) for server_id, seen, total in rows.annotate(total=Count("pk"))}
    listed = []
    for server in shown:
        seen, total = counts.get(server.pk, (0, 0))
        pairs = [(each, states[each.pk]) for each in few[server.pk]]
        listed.append(Listed(server, server.revision.origin in approved, pairs, seen - len(pairs), total - seen))
    return listed


urlpatterns = [path("mcp/", overview, name="mcp")]
