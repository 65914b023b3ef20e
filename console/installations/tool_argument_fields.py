"""The field for one argument of a tool: it turns typed text into a JSON value, and a value back into text."""

from __future__ import annotations

import json
import math
from contextlib import suppress
from typing import Any, NoReturn

from django import forms

from console.common.forms import LITERAL
from formats.json_values import line_of
from formats.text import quoted_line
from formats.tool_schemas.alternatives import type_of
from formats.tool_schemas.hints import hint_of, outline_of
from formats.tool_schemas.samples import FORMAT_EXAMPLES, sample_of
from formats.tool_schemas.shapes import Slot

# What an empty field gives, since None is JSON's null.
LEFT_OUT: Any = object()
_OPENERS = {"[": "array", "{": "object"}


class ArgumentField(forms.Field):
    """It checks the type alone. Bounds, patterns and what lies inside a list or an object are the server's to check."""

    def __init__(self, name: str, slot: Slot) -> None:
        self.slot, self.outline, self.skeleton = slot, outline_of(slot, name), ""
        self._types = {shape.type for shape in slot.shapes} - {"null"}
        self.is_text = self._types == {"string"} and slot.choices is None
        notes = [line_of(slot.description, 400)]
        widget: forms.Widget
        if slot.choices is not None:
            labels = {
                _compact(each): each if each and isinstance(each, str) else _compact(each) for each in slot.choices
            }
            widget = forms.Select(choices=[("", "Not set"), *((key, quoted_line(labels[key])) for key in labels)])
            notes.append("" if slot.default is None else f"Default: {quoted_line(_compact(slot.default), 80)}")
        else:
            widget = self._text_box()
            notes += ["" if hint_of(slot) == "Text." else hint_of(slot), self._how_to_type()]
        label = name if slot.is_required else f"{name} (optional)"
        # An empty field is the only way to give null where any text is taken as it is.
        self._empty = None if slot.is_required and self.is_text and slot.takes("null") else LEFT_OUT
        notes.append("Leave it empty for null." if self._empty is None else "")
        required = slot.is_required and self._empty is LEFT_OUT
        super().__init__(label=label, required=required, widget=widget, help_text=" ".join(filter(None, notes)))

    def clean(self, value: Any) -> Any:
        # Browsers send every line break as CRLF.
        text = (value or "").replace("\r\n", "\n")
        if not (text if self.is_text else text.strip()):
            if self.required:
                raise forms.ValidationError(self.error_messages["required"])
            return self._empty
        if self.is_text:
            return text
        parsed = self._parsed(text)
        if self.slot.choices is not None and _compact(parsed) not in map(_compact, self.slot.choices):
            raise forms.ValidationError("Choose one of the listed values.")
        if not self.slot.takes(type_of(parsed)):
            raise forms.ValidationError(f"This takes: {hint_of(self.slot)}")
        return parsed

    def text_for(self, value: Any) -> str | None:
        """What to type for exactly this value. None if this field can't give it."""
        written = _compact(value) if self.slot.choices is not None else as_json(value)
        for text in (value if isinstance(value, str) else "", written):
            # A page can't carry these two characters as they are.
            if "\r" not in text and "\x00" not in text:
                with suppress(forms.ValidationError):
                    if (given := self.clean(text)) is not LEFT_OUT and _compact(given) == _compact(value):
                        return text
        return None

    def _parsed(self, text: str) -> Any:
        takes_text = self.slot.takes("string") and self.slot.choices is None
        try:
            parsed = parse_json(text)
        except forms.ValidationError as error:
            opened = _OPENERS.get(text.lstrip()[0])
            if opened and self.slot.takes(opened):
                advice = " To send it as text, write it as a JSON string, in quotes." if takes_text else ""
                raise forms.ValidationError(error.messages[0] + advice) from None
            return text if takes_text else self._number(text)
        if isinstance(parsed, float) and parsed.is_integer() and abs(parsed) < 2**53 and not self.slot.takes("number"):
            parsed = int(parsed) if self.slot.takes("integer") and not takes_text else parsed
        return text if takes_text and not self.slot.takes(type_of(parsed)) else parsed

    def _number(self, text: str) -> float:
        """People write +1, 007 and .5, which JSON doesn't."""
        for kind in (int, float):
            with suppress(ValueError, OverflowError):
                if math.isfinite(number := kind(text)):
                    return number
        raise forms.ValidationError(f"This takes: {hint_of(self.slot)}")

    def _text_box(self) -> forms.Widget:
        if self._types <= {"integer", "number", "boolean"}:
            # Not type=number, whose typos the browser would send as an empty field.
            return forms.TextInput(LITERAL)
        lines = LITERAL | {"rows": 1, "class": "growing"}
        nested = next((shape for shape in self.slot.shapes if shape.type in _OPENERS.values()), None)
        if nested is None:
            example = FORMAT_EXAMPLES.get(str(self.slot.shapes[0].keywords.get("format")))
            return forms.Textarea(lines | ({"placeholder": example} if example else {}))
        sample = sample_of(self.slot, nested)
        self.skeleton = line if len(line := _compact(sample)) <= 60 else as_json(sample)
        return forms.Textarea(lines | {"class": "growing mono", "placeholder": self.skeleton})

    def _how_to_type(self) -> str:
        if self.is_text:
            return ""
        if self.slot.takes("string"):
            return 'Type JSON or plain text. Text that looks like JSON needs quotes: "7".'
        return "Type it as JSON." if self._types & set(_OPENERS.values()) else ""


def parse_json(text: str) -> Any:
    try:
        parsed = json.loads(text, parse_constant=_refuse_constant, object_pairs_hook=_without_repeats)
        json.dumps(parsed, ensure_ascii=False, allow_nan=False, indent=0).encode()
    except json.JSONDecodeError as error:
        raise forms.ValidationError(f"This is not JSON: {error}.") from None
    except (ValueError, RecursionError):
        raise forms.ValidationError("This holds a number or a character that JSON can't, or is too deep.") from None
    return parsed


def as_json(value: object) -> str:
    return encodable(json.dumps(value, indent=2, ensure_ascii=False))


def encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _compact(value: object) -> str:
    return encodable(json.dumps(value, ensure_ascii=False))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise forms.ValidationError(f"The key {quoted_line(_compact(key), 80)} is given twice.")
        found[key] = value
    return found


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)
