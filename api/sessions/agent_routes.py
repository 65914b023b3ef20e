"""Besides its Gateway routes, all that a Session's token may do."""

from __future__ import annotations

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from api.common.problems import no_token
from core.tokens import bearer_digest
from plugins.models import Bundle
from sessions.lifecycle import heard_from, live_session
from sessions.models import Session

_NO_TOKEN = "Send the token of a live Session, as Authorization: Bearer <token>."  # noqa: S105


@login_not_required
@csrf_exempt
@require_POST
def heartbeat(request: HttpRequest) -> HttpResponse:
    if (session := _session(request)) is None:
        return no_token(_NO_TOKEN)
    heard_from(session)
    return HttpResponse(status=204)


@login_not_required
@require_GET
def bundle(request: HttpRequest, sha256: str) -> HttpResponse:
    if (session := _session(request)) is None:
        return no_token(_NO_TOKEN)
    found = Bundle.objects.filter(pk=sha256, pk__in=session.plugin_pins.values("version__sha256")).first()
    if found is None:
        return JsonResponse({"problems": ["This Session has no such plugin."]}, status=404)
    return HttpResponse(bytes(found.content), "application/zip", headers={"Cache-Control": "no-store"})


def _session(request: HttpRequest) -> Session | None:
    return live_session(bearer_digest(request.headers.get("Authorization", "")))
