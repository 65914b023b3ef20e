"""Two forms for a tool's arguments, one with a field for each and one that takes JSON. Switching loses nothing."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from django import forms

from console.common.forms import LITERAL
from console.installations.tool_argument_fields import LEFT_OUT, ArgumentField, as_json, parse_json
from formats.json_values import object_of
from formats.text import quoted_line
from formats.tool_schemas.hints import outline_of
from formats.tool_schemas.samples import sample_arguments
from formats.tool_schemas.shapes import Slot

MAX_FIELDS = 60
_PLAIN_NAME = re.compile(r"[\w.$-]{1,100}", re.ASCII)
_PREFIX = "argument"
# No property's field has this name.
_OTHERS = "+others"


class _ObjectField(forms.Field):
    def clean(self, value: Any) -> dict[str, Any]:
        parsed = parse_json(value) if (value or "").strip() else {}
        if not isinstance(parsed, dict):
            raise forms.ValidationError('The arguments must be one object, such as {"query": "bugs"}.')
        return parsed


class JsonForm(forms.Form):
    arguments = _ObjectField(required=False, widget=forms.Textarea(LITERAL | {"rows": 10, "class": "growing mono"}))

    def __init__(self, data: Any, schema: object = None) -> None:
        super().__init__(data, initial={"arguments": as_json(sample_arguments(schema, optional=False))})
        self.outline, self.sample = outline_of(Slot(schema)), as_json(sample_arguments(schema))
        # The fields that the JSON was made from. If a typo in one keeps it from being read, they are the way back.
        self.fields_before = _typed_in_fields(data or {})

    def typed(self) -> dict[str, Any]:
        return dict(self.cleaned_data["arguments"])


class SchemaForm(forms.Form):
    """One field for each property of a schema. Empty fields are left out, and the server checks the rest."""

    prefix = _PREFIX

    def __init__(self, data: Any, schema: object) -> None:
        shape = Slot(schema).shapes[0]
        self._typed = {name.removeprefix(f"{_PREFIX}-"): text for name, text in _typed_in_fields(data or {}).items()}
        super().__init__(data)
        self.argument_fields = {name: ArgumentField(name, slot) for name, slot in shape.properties.items()}
        # These were typed for a version of the tool that has since changed.
        gone = (name for name in self._typed if name not in self.argument_fields and _PLAIN_NAME.fullmatch(name))
        self.argument_fields |= {name: ArgumentField(name, Slot({})) for name in list(gone)[:MAX_FIELDS]}
        self.fields.update(self.argument_fields)
        for name, field in self.argument_fields.items():
            _keep_unlisted_choice(field, self._typed.get(name, ""))
        if _OTHERS in self._typed or shape.other_properties:
            self._add_field_for_others()

    def _add_field_for_others(self) -> None:
        box = forms.Textarea(LITERAL | {"rows": 1, "class": "growing mono"})
        note = "A JSON object of arguments that have no field here, or a value that their field can't hold."
        self.fields[_OTHERS] = _ObjectField(label="Other arguments", required=False, widget=box, help_text=note)
        try:
            others = self.fields[_OTHERS].clean(self._typed.get(_OTHERS))
        except forms.ValidationError:
            return
        for name in others.keys() & self.argument_fields.keys():
            self.fields[name].required = False

    def clean(self) -> None:
        for name in self.cleaned_data.get(_OTHERS, {}).keys() & self._typed.keys() & self.argument_fields.keys():
            self.add_error(name, "This is also under Other arguments: keep one of the two.")

    def typed(self) -> dict[str, Any]:
        given = {name: self.cleaned_data[name] for name in self.argument_fields}
        others: dict[str, Any] = self.cleaned_data.get(_OTHERS, {})
        return {name: value for name, value in given.items() if value is not LEFT_OUT} | others

    def as_json_text(self) -> str:
        """What has a typo goes in as it was typed, not as a string, which could be sent unnoticed."""
        members = []
        for name, field in self.argument_fields.items():
            if name in self._typed or name not in self._others():
                try:
                    if (value := field.clean(self._typed.get(name))) is not LEFT_OUT:
                        members.append(_member(name, value))
                except forms.ValidationError:
                    members += [f"{json.dumps(name)}: {self._typed[name]}"] if name in self._typed else []
        if others := self._others():
            members += [_member(name, value) for name, value in others.items()]
        elif (typed := self._typed.get(_OTHERS, "").strip()) not in ("", "{}"):
            members.append(typed)
        return "{\n  " + ",\n  ".join(members) + "\n}" if members else "{}"

    def _others(self) -> dict[str, Any]:
        try:
            return _ObjectField().clean(self._typed.get(_OTHERS))
        except forms.ValidationError:
            return {}


ArgumentsForm = SchemaForm | JsonForm


def has_form(schema: object) -> bool:
    """Whether fields can say all that the schema allows."""
    shape, *others = Slot(schema).shapes
    if others or "patternProperties" in object_of(schema):
        return False
    if "properties" not in shape.keywords:
        return shape.keywords.get("additionalProperties") is False
    return len(shape.properties) <= MAX_FIELDS and all(map(_PLAIN_NAME.fullmatch, shape.properties))


def posted_form(data: Any, schema: object) -> ArgumentsForm:
    """The form that was sent, or else the one that suits the schema."""
    if data is None:
        return SchemaForm(None, schema) if has_form(schema) else JsonForm(None, schema)
    if "arguments" in data:
        return JsonForm(data, schema)
    return SchemaForm(data, schema if has_form(schema) else {})


def filled_form(arguments: dict[str, Any], schema: object) -> ArgumentsForm:
    if not has_form(schema):
        return JsonForm({"arguments": as_json(arguments)}, schema)
    fields = SchemaForm(None, schema).argument_fields
    texts = {name: fields[name].text_for(value) if name in fields else None for name, value in arguments.items()}
    if others := {name: arguments[name] for name, text in texts.items() if text is None}:
        texts[_OTHERS] = as_json(others)
    return SchemaForm({f"{_PREFIX}-{name}": text for name, text in texts.items() if text is not None}, schema)


def switched(form: ArgumentsForm, schema: object) -> ArgumentsForm:
    """The other form, with the same input. JSON that can't be read stays, with its error."""
    if isinstance(form, SchemaForm):
        as_text = JsonForm(_typed_in_fields(form.data) | {"arguments": form.as_json_text()}, schema)
        for name, errors in _without_missing_errors(form).errors.items():
            as_text.add_error(None, f"{form[name].label} is kept as it was typed. {errors[0]}")
        return as_text
    if form.is_valid():
        return _without_missing_errors(filled_form(form.typed(), schema))
    before = SchemaForm(form.fields_before, schema)
    is_untouched = before.as_json_text() == form.data["arguments"].replace("\r\n", "\n").strip()
    return _without_missing_errors(before) if is_untouched else form


def _without_missing_errors(form: ArgumentsForm) -> ArgumentsForm:
    """An empty field is no mistake until the tool is called."""
    for name in [name for name in form.errors if not form[name].data]:
        del form.errors[name]
    return form


def _typed_in_fields(data: Mapping[str, Any]) -> dict[str, str]:
    return {name: text.replace("\r\n", "\n") for name, text in data.items() if name.startswith(f"{_PREFIX}-") and text}


def _keep_unlisted_choice(field: ArgumentField, typed: str) -> None:
    if typed and isinstance(select := field.widget, forms.Select) and typed not in dict(select.choices):
        select.choices = [*select.choices, (typed, quoted_line(typed))]


def _member(name: str, value: object) -> str:
    return f"{as_json(name)}: {as_json(value)}".replace("\n", "\n  ")
