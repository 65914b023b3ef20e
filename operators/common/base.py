"""The base of every admin class, which writes only through services and shows only the fields that it names."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.core.exceptions import PermissionDenied
from django.db.models import Field, Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.decorators import method_decorator
from django.views.decorators.debug import sensitive_post_parameters

from core.changes import change
from core.confirmations import DestroyedItem
from operators.common.actions import RowAction, run_action
from operators.common.forms import ServiceForm

_Row = TypeVar("_Row", bound=Model)
_SECRET_FIELD = re.compile("password|digest|sealed")


class HubAdmin(admin.ModelAdmin[_Row]):
    """Read-only, until a subclass defines `create`, `update` or `destroy`. Each gets the operator as `actor`.

    create(values, actor) returns the new row; update(row, changes, actor) and destroy(row, actor) return nothing.
    """

    form = ServiceForm
    change_form_template = "admin/row.html"
    # Those of `fields` that can be chosen only when adding.
    fixed_fields: tuple[str, ...] = ()
    # What the add page shows, if not the same as the change page.
    add_fields: tuple[str, ...] = ()
    # Without `fields`, a row's page shows its list's columns, and then these.
    details: tuple[str, ...] = ()
    delete_label = "Delete"
    delete_warning = "This can't be undone."

    def destroyed(self, row: _Row) -> Iterable[DestroyedItem]:
        """What `destroy` would take with the row, for the page that asks first."""
        return ()

    def destroyed_by_update(self, row: _Row, changes: dict[str, Any]) -> Iterable[DestroyedItem]:
        """What `update` would destroy. If there is anything, the operator is asked first."""
        return ()

    def form_for(self, row: _Row | None) -> type[ServiceForm]:
        return self.form

    # Reading

    def get_queryset(self, request: HttpRequest) -> QuerySet[_Row]:
        rows = super().get_queryset(request)
        related = self.list_select_related
        return rows if isinstance(related, bool) else rows.select_related(*related)

    def get_fields(self, request: HttpRequest, obj: _Row | None = None) -> Any:
        # Django's default is every field, secret ones included.
        return (obj is None and self.add_fields) or self.fields or [*self.list_display, *self.details]

    def get_readonly_fields(self, request: HttpRequest, obj: _Row | None = None) -> Any:
        if obj and not self.has_change_permission(request, obj):
            return self.get_fields(request, obj)
        return [*self.readonly_fields, *(self.fixed_fields if obj else ())]

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        # ?password__startswith= would spell a hash out, one character a request.
        return not _SECRET_FIELD.search(lookup) and super().lookup_allowed(lookup, value, request)

    def get_urls(self) -> list[URLPattern]:
        # The change log is the history. Django's own would miss all that happens outside admin.
        return [url for url in super().get_urls() if url.name and not url.name.endswith("_history")]

    def log_addition(self, *args: Any) -> Any:
        return None

    def log_change(self, *args: Any) -> Any:
        return None

    # Adding and changing

    def has_add_permission(self, request: HttpRequest) -> bool:
        return hasattr(self, "create") and super().has_add_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: _Row | None = None) -> bool:
        return hasattr(self, "update") and super().has_change_permission(request, obj)

    @method_decorator(sensitive_post_parameters())
    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        # The row is read inside the change that saves it, so that the form's initial values are the stored ones.
        with change() if object_id and request.method == "POST" else nullcontext():
            return super().changeform_view(request, object_id, form_url, extra_context)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        buttons = [choice for choice in self.get_action_choices(request, []) if choice[0] != "delete_selected"]
        return super().render_change_form(request, context | {"row_actions": buttons}, *args, **kwargs)

    def get_form(self, request: HttpRequest, obj: _Row | None = None, change: bool = False, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, obj, change, form=self.form_for(obj), **kwargs)
        form.service = staticmethod(partial(self._write, request.user))
        form.destroyed_by_update = staticmethod(self.destroyed_by_update)
        return form

    def formfield_for_dbfield(self, db_field: Field[Any, Any], request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field and isinstance(field.widget, RelatedFieldWidgetWrapper):
            # The pop-ups for related rows expect the replies of Django's own admin views.
            wrapper = field.widget
            wrapper.can_add_related = wrapper.can_change_related = wrapper.can_delete_related = False
            wrapper.can_view_related = False
        return field

    def _write(self: Any, actor: Any, row: _Row | None, changes: dict[str, Any]) -> Any:
        if row is None:
            return self.create(changes, actor)
        self.update(row, changes, actor)
        return row

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        return form.instance

    def save_model(self, *args: Any) -> None:
        """Does nothing: the service saved the row while the form was validated."""

    def save_related(self, *args: Any) -> None:
        """Does nothing: the service saved the related rows too."""

    # Deleting

    def has_delete_permission(self, request: HttpRequest, obj: _Row | None = None) -> bool:
        return hasattr(self, "destroy") and super().has_delete_permission(request, obj)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        actions = super().get_actions(request)
        if "delete_selected" in actions:
            actions["delete_selected"] = (HubAdmin._delete, "delete_selected", self.delete_label)
        return actions

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        if (row := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        if not self.has_delete_permission(request, row):
            raise PermissionDenied
        asking = self._delete(request, self.get_queryset(request).filter(pk=row.pk))
        return asking or redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")

    def _delete(self: Any, request: HttpRequest, rows: QuerySet[_Row]) -> HttpResponse | None:
        row_action = RowAction(self.delete_label, "Removed", self.delete_warning, destroyed=self.destroyed)
        return run_action(self, request, rows, row_action, self.destroy)
