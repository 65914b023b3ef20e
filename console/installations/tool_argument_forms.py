"""Forms for a tool's arguments: one made from its input schema, and one that takes JSON."""

from __future__ import annotations

import json
import re
from typing import Any, NoReturn

from django import forms

from console.common.forms import LITERAL
from formats.text import quoted_line

MAX_FIELDS = 60
_PLAIN_NAME = re.compile(r"[\w.$-]{1,100}", re.ASCII)
_Schema = dict[str, Any]


class _Text(forms.CharField):
    def to_python(self, value: Any) -> str:
        # Browsers send every line break as CRLF.
        return (super().to_python(value) or "").replace("\r\n", "\n")


class _Json(forms.CharField):
    def clean(self, value: Any) -> Any:
        if not (text := super().clean(value)):
            return ""
        try:
            parsed = json.loads(text, parse_constant=_refuse_constant)
            json.dumps(parsed, ensure_ascii=False, allow_nan=False).encode()
        except json.JSONDecodeError as error:
            raise forms.ValidationError(f"This is not JSON: {error}.") from None
        except (ValueError, RecursionError):
            raise forms.ValidationError("This holds a number or a character that JSON can't, or is too deep.") from None
        return parsed


class JsonForm(forms.Form):
    arguments = _Json(required=False, widget=forms.Textarea(LITERAL | {"rows": 10, "class": "mono"}))

    def clean_arguments(self) -> Any:
        if not isinstance(arguments := self.cleaned_data["arguments"], dict) and arguments != "":
            raise forms.ValidationError('The arguments must be one object, such as {"query": "bugs"}.')
        return arguments or {}

    def typed(self) -> dict[str, Any]:
        return dict(self.cleaned_data["arguments"])


class SchemaForm(forms.Form):
    """One field for each property of a schema. Empty fields are left out, and the server checks the rest."""

    prefix = "argument"

    def __init__(self, data: Any, schema: _Schema) -> None:
        super().__init__(data)
        required = schema["required"] if isinstance(schema.get("required"), list) else []
        properties = schema.get("properties") or {}
        for name in sorted(properties, key=lambda name: name not in required):
            self.fields[name] = _field(name, _plain(properties[name], schema), name in required)

    def typed(self) -> dict[str, Any]:
        """The arguments that were entered. After an error, only the valid ones."""
        given = {name: value for name, value in self.cleaned_data.items() if value != ""}
        # An empty number comes as None, and so does a JSON null.
        return {name: value for name, value in given.items() if self.data.get(self.add_prefix(name), "")}


def has_form(schema: object) -> bool:
    """Whether fields can say all that the schema allows."""
    if not isinstance(schema, dict) or schema.keys() & {"oneOf", "anyOf", "allOf", "$ref", "patternProperties"}:
        return False
    properties = schema.get("properties")
    if not isinstance(properties, dict):
        return properties is None and schema.get("additionalProperties") is False
    return len(properties) <= MAX_FIELDS and all(map(_PLAIN_NAME.fullmatch, properties))


def _plain(schema: object, root: _Schema) -> _Schema:
    """Strips the wrappers that schema generators put around a simple type: a reference, and "or null"."""
    if not isinstance(schema, dict):
        return {}
    if isinstance(choices := schema.get("anyOf") or schema.get("allOf"), list):
        real = [each for each in choices if each != {"type": "null"}]
        schema = real[0] | schema if len(real) == 1 and isinstance(real[0], dict) else schema
    if found := re.fullmatch(r"#/(\$defs|definitions)/([^/]+)", str(schema.get("$ref"))):
        named = root[found[1]].get(found[2]) if isinstance(root.get(found[1]), dict) else None
        schema = named | schema if isinstance(named, dict) else schema
    if isinstance(kinds := schema.get("type"), list) and len(real := [kind for kind in kinds if kind != "null"]) == 1:
        schema = schema | {"type": real[0]}
    return dict(schema)


def _field(name: str, schema: _Schema, required: bool) -> forms.Field:
    description, default = schema.get("description"), schema.get("default")
    notes = [quoted_line(" ".join(description.split()), 400)] if isinstance(description, str) else []
    if default is not None:
        notes.append(f"Default: {quoted_line(json.dumps(default, ensure_ascii=False), 80)}")
    label = name if required else f"{name} (optional)"
    options: dict[str, Any] = {"label": label, "required": required, "help_text": " ".join(notes)}
    values = [True, False] if schema.get("type") == "boolean" else schema.get("enum")
    if isinstance(values, list) and values:
        choices = [
            (json.dumps(each), quoted_line(each if isinstance(each, str) else json.dumps(each))) for each in values
        ]
        return forms.TypedChoiceField(choices=[("", "Not set"), *choices], coerce=json.loads, **options)
    lines = LITERAL | {"rows": 1, "class": "growing"}
    match schema.get("type"):
        case "string":
            return _Text(strip=False, widget=forms.Textarea(lines), **options)
        case "integer":
            return forms.IntegerField(**options)
        case "number":
            return forms.FloatField(**options)
    example = '["one", "two"]' if schema.get("type") == "array" else '{"key": "value"}'
    return _Json(widget=forms.Textarea(lines | {"class": "growing mono", "placeholder": f"JSON: {example}"}), **options)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)
