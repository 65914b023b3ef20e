"""Form fields for choosing among many rows. The `picker` tag draws them with a search box and a pager.

The chosen rows that are not on the picker's current page are sent in one hidden field, so that they stay chosen.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.db.models import Model, Q, QuerySet

from console.common.pages import Request, filter_by_words

SHOWN = 20


class _CheckboxesWithKept(forms.CheckboxSelectMultiple):
    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        return [*data.getlist(name), *data.get(f"{name}.kept", "").split()]


class _RadiosWithKept(forms.RadioSelect):
    def value_from_datadict(self, data: Any, files: Any, name: str) -> str:
        return str(data.get(name) or data.get(f"{name}.kept", ""))


class _Pickable:
    def __init__(
        self,
        rows: QuerySet[Any],
        *,
        searches: tuple[str, ...] = ("name",),
        detail: Callable[[Any], object] = lambda row: "",
        **options: Any,
    ) -> None:
        super().__init__(rows, **options)  # type: ignore[call-arg]
        self.searches, self.detail = searches, detail


class PickOne(_Pickable, forms.ModelChoiceField[Any]):
    widget = _RadiosWithKept
    default_error_messages = {"required": "Choose one."}


class PickSeveral(_Pickable, forms.ModelMultipleChoiceField[Any]):
    widget = _CheckboxesWithKept
    default_error_messages = {"invalid_choice": "One that you chose is no longer there. Look again, then save."}


def picker_context(request: Request, bound: forms.BoundField) -> dict[str, Any]:
    """The context of the picker's template: one page of the matching rows, the chosen ones first."""
    field: Any = bound.field
    name, asked = bound.html_name, request.POST or request.GET
    is_redrawn = bool(request.htmx) and f"{name}.find" in asked
    chosen = _ids(field.widget.value_from_datadict(asked, None, name) if is_redrawn else bound.value())
    if bound.errors:
        # A row that was deleted meanwhile has no box to untick, and would be refused at every save.
        chosen = set(field.queryset.filter(pk__in=chosen).values_list("pk", flat=True))
    search = asked.get(f"{name}.find", "").replace("\x00", "")[:200] if is_redrawn else ""
    rows = filter_by_words(field.queryset, search, *field.searches)
    order = [*rows.model._meta.ordering, "pk"]
    if chosen:
        rows, order = rows.alias(is_chosen=Q(pk__in=chosen)), ["-is_chosen", *order]
    # Ids first: sorting whole rows, with all that they join, costs several times as much.
    page = Paginator(rows.order_by(*order).values_list("pk", flat=True), SHOWN).get_page(asked.get(f"{name}.page"))
    shown = field.queryset.in_bulk(list(page))
    return {
        "field": bound,
        "is_several": isinstance(field, PickSeveral),
        "is_long": is_redrawn or page.paginator.count > 6,
        "page": page,
        "options": [(shown[pk], field.detail(shown[pk]), pk in chosen) for pk in page if pk in shown],
        "kept": " ".join(str(pk) for pk in sorted(chosen - shown.keys())),
        "kept_count": len(chosen - shown.keys()),
    }


def _ids(value: object) -> set[int]:
    texts = (
        str(each.pk if isinstance(each, Model) else each) for each in (value if isinstance(value, list) else [value])
    )
    return {int(text) for text in texts if text.isascii() and text.isdigit() and len(text) < 19}
