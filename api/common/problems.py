"""The body of every API refusal: `problems`, as lines for people, and `details`, as codes and fields for programs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import Http404, JsonResponse
from rest_framework.exceptions import APIException, ValidationError
from rest_framework.response import Response
from rest_framework.settings import api_settings

from formats.json_files import quoted_path
from formats.refusal import FieldPath, NotFound, Problem, Refusal, path_text
from formats.text import quoted_line

MAX_PROBLEMS = 100
MAX_MESSAGE_LENGTH = 400

# DRF's own codes are not ours to keep stable, so each is given one of the Hub's. Any other is "invalid".
_CODES_BY_STATUS = {
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    406: "unsupported_media_type",
    415: "unsupported_media_type",
}


def exception_handler(error: Exception, context: dict[str, Any]) -> Response | None:
    """DRF's exception handler."""
    match error:
        case Refusal():
            refusal, status = error, error.status
        case Http404():
            refusal, status = NotFound("There is no such thing, or it is not yours to see."), 404
        case SuspiciousOperation():
            problem = "The request has too many fields or files, or one is too large."
            refusal, status = Refusal(problem, code="too_large"), 400
        case ValidationError():
            refusal, status = Refusal(*islice(_field_problems(error.detail), MAX_PROBLEMS)), 400
        case APIException():
            problem, status = quoted_line(str(error.detail), MAX_MESSAGE_LENGTH), error.status_code
            refusal = Refusal(problem, code=_CODES_BY_STATUS.get(status))
        case _:
            return None
    return Response(refusal.as_api_body(), status, headers={"WWW-Authenticate": "Bearer"} if status == 401 else None)


def refusal_response(refusal: Refusal) -> JsonResponse:
    """The reply to a refused request, for the routes that DRF does not serve."""
    return JsonResponse(refusal.as_api_body(), status=refusal.status)


def unauthenticated_response(problem: str) -> JsonResponse:
    """The reply to a request without a live token, for the routes that DRF does not serve."""
    body = Refusal(problem, code=_CODES_BY_STATUS[401]).as_api_body()
    return JsonResponse(body, status=401, headers={"WWW-Authenticate": "Bearer"})


def _field_problems(detail: object, path: FieldPath = ()) -> Iterator[Problem]:
    """Flattens a serializer's nested errors."""
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _field_problems(inner, path if key == api_settings.NON_FIELD_ERRORS_KEY else (*path, key))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _field_problems(inner, (*path, index) if isinstance(inner, dict) else path)
    else:
        yield _field_problem(detail, quoted_path(path))


def _field_problem(detail: object, path: FieldPath) -> Problem:
    # A line about a field of a list's item starts with that item: "plugins[0]: name is missing."
    if item_end := next((at + 1 for at, step in enumerate(path[:-1]) if isinstance(step, int)), 0):
        return _field_problem(detail, path[item_end:]).under(*path[:item_end])
    code = getattr(detail, "code", "")
    if code == "required":
        return Problem.about(path, "is missing.", "missing")
    problem = Problem(quoted_line(str(detail), MAX_MESSAGE_LENGTH), path, code if code == "unknown_field" else "")
    return problem.labelled(path_text(path)) if path else problem
