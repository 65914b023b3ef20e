"""Pages the API's lists."""

from __future__ import annotations

from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import ProhibitNullCharactersValidator
from rest_framework.exceptions import NotFound
from rest_framework.pagination import CursorPagination
from rest_framework.response import Response


class CursorPages(CursorPagination):
    """Pages by cursor, so that no query counts rows or uses an offset."""

    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000
    invalid_cursor_message = "That cursor is not from this list: follow `next` as it is."

    def get_ordering(self, request: Any, queryset: Any, view: Any) -> tuple[str, ...]:
        return (view.ordering,)

    def paginate_queryset(self, queryset: Any, request: Any, view: Any = None) -> list[Any] | None:
        if (cursor := self.decode_cursor(request)) and (position := cursor.position) is not None:
            try:
                ProhibitNullCharactersValidator()(position)
                queryset.filter(**{view.ordering.removeprefix("-"): position})
            except (ValidationError, ValueError):
                raise NotFound(self.invalid_cursor_message) from None
        return super().paginate_queryset(queryset, request, view)

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        next_page = {"type": "string", "format": "uri", "nullable": True}
        return {"type": "object", "required": ["results", "next"], "properties": {"results": schema, "next": next_page}}
