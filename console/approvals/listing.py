"""The page that lists the calls that wait for a person, and earlier ones."""

from __future__ import annotations

from contextlib import suppress
from uuid import UUID

from django.http import HttpResponse
from django.urls import path
from django.utils import timezone
from django.utils.http import urlencode

from console.common.pages import Request, page, requested_page, view
from core.confirmations import fingerprint_of
from sessions.approvals.rights import Viewer
from sessions.approvals.states import State, approvals_in_state, state_of

# Their ids go into the address that the page polls.
MAX_SHOWN = 50


@view("GET")
def approvals_page(request: Request) -> HttpResponse:
    approvals = Viewer.of(request.user).approvals().defer("sealed_arguments")
    is_waiting = approvals_in_state(State.WAITING)
    if "earlier" in request.GET:
        return page(request, "approvals/list", earlier=requested_page(request, approvals.exclude(is_waiting)))

    # Rows that the page has keep their places, even once decided, and new ones come last. So no link moves.
    shown = _shown_ids(request)
    rows = sorted(approvals.filter(pk__in=shown), key=lambda row: shown.index(row.pk))
    rows += approvals.filter(is_waiting).exclude(pk__in=shown).order_by("asked_at")[: MAX_SHOWN + 1 - len(rows)]
    # With the minute, so that the times on the page keep up.
    seen = fingerprint_of([[(row.pk.hex, state_of(row)) for row in rows], f"{timezone.now():%H:%M}"])
    if request.htmx and request.GET.get("seen") == seen:
        return HttpResponse(status=204)
    rows, has_more = rows[:MAX_SHOWN], len(rows) > MAX_SHOWN
    query = urlencode({"shown": ".".join(row.pk.hex for row in rows), "seen": seen})
    template = "approvals/parts/waiting" if request.htmx else "approvals/list"
    return page(request, template, earlier=None, rows=rows, has_more=has_more, query=query)


def _shown_ids(request: Request) -> list[UUID]:
    with suppress(ValueError):
        return [UUID(each) for each in request.GET.get("shown", "").split(".")[:MAX_SHOWN]]
    return []


urlpatterns = [path("approvals/", approvals_page, name="approvals")]
