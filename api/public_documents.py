"""Public JSON documents, for editors, issuers and the servers that verify the Hub's identity."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from api.common.problems import refusal_response
from formats.refusal import NotFound


def document(content: Callable[[], Mapping[str, Any]]) -> Callable[[HttpRequest], HttpResponse]:
    @login_not_required
    @require_safe
    @cache_control(public=True, max_age=300)
    def view(request: HttpRequest) -> HttpResponse:
        return JsonResponse(content(), json_dumps_params={"indent": 2})

    return view


@login_not_required
@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    hint = "" if request.path.endswith("/") else " Routes end with a slash."
    return refusal_response(NotFound(f"The API has no such route.{hint}"))
