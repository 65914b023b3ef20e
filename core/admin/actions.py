"""Admin actions that call a service for each selected row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin import helpers
from django.contrib.admin.utils import model_ngettext
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from core.admin.forms import ask_again_for_secrets, show_refusal
from core.refusal import Refusal

# The confirmation names each row in a form field of its own, and Django reads 1,000 fields.
MAX_ROWS = 500

Admin = admin.ModelAdmin[Any]
Action = Callable[[Any, HttpRequest, QuerySet[Any]], HttpResponse | None]


@dataclass(frozen=True)
class Step:
    label: str
    # Reads on to "2 people".
    done: str
    # With this, the operator is asked first.
    warning: str = ""
    # With this, it takes one row, and the fields as keyword arguments.
    form: type[forms.Form] | None = None


def for_each(
    label: str, done: str, *, warning: str = "", form: type[forms.Form] | None = None
) -> Callable[[Callable[..., object]], Action]:
    """Makes an action of a method that takes a row and the operator."""

    def decorate(method: Callable[..., object]) -> Action:
        @wraps(method)
        def action(model_admin: Admin, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
            step = Step(label, done, warning, form)
            return take_step(model_admin, request, rows, step, method.__get__(model_admin))

        return admin.action(description=label)(action)

    return decorate


def take_step(
    model_admin: Admin,
    request: HttpRequest,
    selected: QuerySet[Any],
    step: Step,
    call: Callable[..., object],
    losses: Callable[[Any], Iterable[str]] = lambda row: (),
) -> HttpResponse | None:
    """Returns the page that asks first, or None once it has run."""
    most = 1 if step.form else MAX_ROWS
    rows = list(selected[: most + 1])
    if len(rows) > most:
        messages.error(request, f"“{step.label}” takes at most {most} at a time. Nothing was changed.")
        return None
    confirmed = "post" in request.POST
    form = (step.form or forms.Form)(request.POST if confirmed else None)
    if not step.warning or form.is_valid():
        _call_each(model_admin, request, rows, step, call, form)
        if not form.errors:
            return None
    ask_again_for_secrets(form)
    context = {"warning": step.warning, "rows": [(row, list(losses(row))) for row in rows]}
    return form_page(model_admin, request, step.label, form, **context, action=request.POST.get("action"))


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
    step: Step,
    call: Callable[..., object],
    form: forms.Form,
) -> None:
    done = 0
    for row in rows:
        name = str(row)
        try:
            call(row, request.user, **(form.cleaned_data if step.form else {}))
            done += 1
        except Refusal as refusal:
            if step.form:
                show_refusal(form, refusal)
            else:
                messages.error(request, f"Nothing was done to {name}. {refusal}")
    if done:
        messages.success(request, f"{step.done} {done} {model_ngettext(model_admin.opts, done)}.")
