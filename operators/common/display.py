"""Formats values as HTML for admin's pages."""

from __future__ import annotations

from collections.abc import Iterable

from django.db.models import Model
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe


def lines(items: Iterable[object]) -> str:
    return format_html_join(mark_safe("<br>"), "{}", ([item] for item in items)) or "none"


def preformatted(text: str) -> str:
    return format_html("<pre>{}</pre>", text)


def list_link(model: type[Model], text: object, **filters: object) -> str:
    """A link to the rows of another list."""
    options = model._meta
    url = reverse(f"admin:{options.app_label}_{options.model_name}_changelist", query=filters)
    return format_html('<a href="{}">{}</a>', url, text)
