"""Filters for admin's lists."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from django.contrib import admin


class FilterWithBlank(admin.AllValuesFieldListFilter):
    """Filters by a field's values, and labels the blank one "None", where Django would draw a link with no words."""

    def choices(self, changelist: Any) -> Iterator[Any]:
        return ({**choice, "display": choice["display"] or "None"} for choice in super().choices(changelist))
