"""Admin actions that call a service for each selected row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin import helpers
from django.contrib.admin.utils import model_ngettext
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from core.changes import change
from core.confirmations import DestroyedItem, Unconfirmed, fingerprint, require_confirmed
from formats.refusal import Refusal
from operators.common.forms import ask_again_for_secrets, show_refusal

# The confirmation names each row in a form field of its own, and Django reads 1,000 fields.
MAX_ROWS = 500

Admin = admin.ModelAdmin[Any]
Action = Callable[[Any, HttpRequest, QuerySet[Any]], HttpResponse | None]


@dataclass(frozen=True)
class RowAction:
    """Describes an admin action: its words, and what the operator is asked before it runs."""

    label: str
    # The verb of the message afterwards, such as "Removed" in "Removed 2 people."
    done: str
    # If there is a warning, the operator is asked first.
    warning: str = ""
    # An action with a form takes one row at a time, and gets the form's fields as keyword arguments.
    form: type[forms.Form] | None = None
    # What the action destroys of a row, for the page that asks first.
    destroyed: Callable[[Any], Iterable[DestroyedItem]] | None = None
    # An action that dials or hashes can't run inside a change. It is given `check`, to call inside its own.
    is_slow: bool = False


def action_for_each_row(label: str, done: str, **options: Any) -> Callable[[Callable[..., object]], Action]:
    """Makes an action of a method that takes a row and the operator. The options are fields of the class above."""

    def decorate(method: Callable[..., object]) -> Action:
        @wraps(method)
        def action(model_admin: Admin, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
            return run_action(
                model_admin, request, rows, RowAction(label, done, **options), method.__get__(model_admin)
            )

        return admin.action(description=label)(action)

    return decorate


def run_action(
    model_admin: Admin,
    request: HttpRequest,
    selected: QuerySet[Any],
    row_action: RowAction,
    call: Callable[..., object],
) -> HttpResponse | None:
    """Returns the page that asks first, or None once the action has run."""
    most = 1 if row_action.form else MAX_ROWS
    if selected[: most + 1].count() > most:
        messages.error(request, f"“{row_action.label}” takes at most {most} at a time. Nothing was changed.")
        return None
    is_answer = "post" in request.POST
    form = (row_action.form or forms.Form)(request.POST if is_answer else None)
    # "Select all" may cover rows that appeared after the list was shown, so it always asks.
    if not (row_action.warning or is_answer or request.POST.get("select_across", "0") != "0"):
        _call_each(model_admin, request, list(selected), row_action, call, form)
        return None

    def listed() -> list[tuple[Any, list[DestroyedItem]]]:
        return [(row, list(row_action.destroyed(row)) if row_action.destroyed else []) for row in selected[: most + 1]]

    is_stale = False
    if form.is_valid():
        shown = request.POST.get("fingerprint", "")
        check = partial(require_confirmed, lambda: _all_destroyed(listed()), shown)
        try:
            # An action that destroys nothing may be slow, and needs no lock: it acts on the rows that were checked.
            with change() if row_action.destroyed and not row_action.is_slow else nullcontext():
                rows = listed()
                require_confirmed(lambda: _all_destroyed(rows), shown)
                act = partial(call, check=check) if row_action.is_slow else call
                _call_each(model_admin, request, [row for row, _ in rows], row_action, act, form)
            if not form.errors:
                return None
        except Unconfirmed:
            is_stale = True
    if not (rows := listed()):
        messages.error(request, "Nothing was done: what you chose is no longer there.")
        return None
    ask_again_for_secrets(form)
    context = {
        "warning": row_action.warning,
        "rows": rows,
        "fingerprint": fingerprint(_all_destroyed(rows)),
        "is_stale": is_stale,
    }
    return form_page(model_admin, request, row_action.label, form, **context, action=request.POST.get("action"))


def _all_destroyed(rows: list[tuple[Any, list[DestroyedItem]]]) -> list[DestroyedItem]:
    return [DestroyedItem(str(row), [row._meta.label, row.pk, fingerprint(destroyed)]) for row, destroyed in rows]


def form_page(model_admin: Admin, request: HttpRequest, title: str, form: forms.Form, **context: Any) -> HttpResponse:
    fields = helpers.AdminForm(form, [(None, {"fields": list(form.fields)})], {})  # type: ignore[arg-type]
    return page(model_admin, request, "admin/ask.html", title, adminform=fields, **context)


def page(model_admin: Admin, request: HttpRequest, template: str, title: str, **context: Any) -> HttpResponse:
    shared = model_admin.admin_site.each_context(request) | {"opts": model_admin.opts, "title": title}
    return TemplateResponse(request, template, shared | context)


def _call_each(
    model_admin: Admin,
    request: HttpRequest,
    rows: Sequence[Any],
    row_action: RowAction,
    call: Callable[..., object],
    form: forms.Form,
) -> None:
    done = 0
    for row in rows:
        name = str(row)
        try:
            call(row, request.user, **(form.cleaned_data if row_action.form else {}))
            done += 1
        except Unconfirmed:
            raise
        except Refusal as refusal:
            if row_action.form:
                show_refusal(form, refusal)
            else:
                messages.error(request, f"Nothing was done to {name}. {refusal}")
    if done:
        messages.success(request, f"{row_action.done} {done} {model_ngettext(model_admin.opts, done)}.")
