"""Admin forms that hand what was typed to a service, and show its Refusal beside the fields."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from django import forms
from django.db import transaction

from core.confirmations import DestroyedItem, Unconfirmed
from core.edit_forms import EditForm
from formats.refusal import Refusal


class LinesField(forms.CharField):
    """A list, typed one entry a line."""

    def __init__(self, help_text: str, *, label: str | None = None) -> None:
        widget = forms.Textarea({"rows": 3, "class": "vLargeTextField", "spellcheck": "false"})
        super().__init__(required=False, label=label, help_text=help_text, widget=widget)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in (value or "").splitlines() if line.strip()]


class _NeverFilled(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


class WriteOnlyField(forms.CharField):
    """A secret. It is never sent to a browser, not even back to the one that typed it."""

    is_write_only = True

    def __init__(self, help_text: str = "", *, label: str | None = None, pem: bool = False) -> None:
        widget: forms.Widget = forms.PasswordInput({"class": "vTextField", "autocomplete": "new-password"})
        if pem:
            widget = _NeverFilled({"rows": 3, "class": "vLargeTextField", "spellcheck": "false", "autocomplete": "off"})
        super().__init__(required=False, strip=False, label=label, help_text=help_text, widget=widget)


def show_refusal(form: forms.BaseForm, refusal: Refusal) -> None:
    field = form.fields.get(refusal.field or "")
    for problem in refusal.problems:
        form.add_error(refusal.field if field and not field.widget.is_hidden else None, problem)


def ask_again_for_secrets(form: forms.BaseForm) -> None:
    """Asks again for each secret that was typed into a refused form. Otherwise the next Save would keep the old one."""
    for name, field in form.fields.items():
        if isinstance(field, WriteOnlyField) and form.data.get(name) and name not in form.errors:
            form.add_error(name, "Enter this again: the Hub never sends a secret back to a browser.")


class ServiceForm(EditForm, forms.ModelForm[Any]):
    """A form that saves by calling a service in `is_valid`, because only the service knows the rules."""

    service: Callable[[Any, dict[str, Any]], Any]
    destroyed_by_update: Callable[[Any, dict[str, Any]], Iterable[DestroyedItem]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.row = kwargs.get("instance")

    def changes(self) -> dict[str, Any]:
        return super().changes() if self.row else dict(self.cleaned_data)

    def is_valid(self) -> bool:
        if super().is_valid():
            try:
                with transaction.atomic():
                    changes = self.changes()
                    destroyed = list(self.destroyed_by_update(self.row, changes)) if self.row else []
                    saved = self.service(self.row, changes)
                    # Asking comes last, so that nobody confirms a save that is refused. It rolls the save back.
                    self.confirm(destroyed)
                self.instance = saved
                return True
            except Unconfirmed:
                pass
            except Refusal as refusal:
                show_refusal(self, refusal)
        ask_again_for_secrets(self)
        return False

    def _post_clean(self) -> None:
        """Does nothing. Django's own method would copy the fields onto the row before the service has seen them."""
