"""Saves the forms of one page (confirm, approve, install, enter a key) as one change, or not at all."""

from __future__ import annotations

from collections.abc import Callable

from django.db import transaction
from django.forms import BaseForm
from django.urls import reverse

from console.common.pages import Request, errors_on, posted_data
from console.policy.server_review_form import ReviewForm, review_form
from core.changes import change
from packages.models import Server
from workspaces.models import User
from workspaces.permissions import Action, Permissions

# A form, and what saves it. Without a form, a refusal is raised on.
Step = tuple[BaseForm | None, Callable[[], object]]


def save_together(*steps: Step) -> bool:
    """False if a form is invalid or a step is refused. That form then shows why, and nothing has changed."""
    if not all([form.is_valid() for form, _ in steps if form]):  # noqa: C419  Every form must get its errors.
        return False
    with change():
        for form, save in steps:
            if form is None:
                save()
                continue
            with errors_on(form):
                save()
                continue
            transaction.set_rollback(True)
            return False
    return True


def approval_form(request: Request, server: Server, **options: bool) -> ReviewForm | None:
    """None for anyone but an operator. The server may be one that a Draft would add."""
    if not Permissions.of(request.user).may(Action.MANAGE_POLICY):
        return None
    data = posted_data(request) if "seen" in request.POST else None
    form = review_form(data, server, **options)
    if server.revision.pk:
        form.address = reverse("console:approve_server", args=[server.pk])
    return form


def approval_form_if_needed(request: Request, server: Server) -> ReviewForm | None:
    """The form as part of a larger one, if the server lacks anything or the page that was sent had the form."""
    form = approval_form(request, server)
    return form if form and (form.is_needed or form.is_bound) else None


def approval_step(form: ReviewForm | None, server: Callable[[], Server], actor: User) -> list[Step]:
    return [(form, lambda: form.save(server(), actor))] if form and form.is_bound else []
