"""Every refusal has one form: {"problems": ["one line", ...]}."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import Http404, JsonResponse
from rest_framework.exceptions import APIException
from rest_framework.response import Response
from rest_framework.settings import api_settings

from formats.refusal import Refusal
from formats.text import quoted_line


def as_problems(error: Exception, context: dict[str, Any]) -> Response | None:
    match error:
        case Refusal():
            return Response({"problems": error.problems}, error.status)
        case Http404():
            return Response({"problems": ["There is no such thing, or it is not yours to see."]}, 404)
        case SuspiciousOperation():
            return Response({"problems": ["The request has too many fields or files, or one is too large."]}, 400)
        case APIException():
            problems = [quoted_line(line, 400) for line in _lines(error.detail)][:100]
            headers = {"WWW-Authenticate": "Bearer"} if error.status_code == 401 else None
            return Response({"problems": problems}, error.status_code, headers=headers)
    return None


def no_token(problem: str) -> JsonResponse:
    """For the routes beside the API."""
    return JsonResponse({"problems": [problem]}, status=401, headers={"WWW-Authenticate": "Bearer"})


def _lines(detail: object, path: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            step = "" if key == api_settings.NON_FIELD_ERRORS_KEY else f"[{key}]" if isinstance(key, int) else f".{key}"
            yield from _lines(inner, (path + step).removeprefix(".").replace("].", "]: ", 1))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _lines(inner, f"{path}[{index}]" if isinstance(inner, dict) else path)
    elif getattr(detail, "code", "") == "required":
        yield f"{path} is missing."
    else:
        yield f"{path}: {detail}" if path else str(detail)
