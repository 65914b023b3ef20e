"""The input for a hosted server's value, which may have several lines, for the console and for admin."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.html import format_html
from django.utils.safestring import SafeString

_LINES = (
    '{}<details><summary>Or paste several lines, such as a key file</summary><textarea name="{}.lines" rows="4" '
    'class="mono vLargeTextField" aria-label="{}, on several lines" autocomplete="off" spellcheck="false">'
    "</textarea></details>"
)


class MultilineSecretInput(forms.PasswordInput):
    """A password input drops line breaks, and a text area hides nothing, so there is one of each."""

    def __init__(self, title: str, attrs: dict[str, str]) -> None:
        super().__init__(attrs)
        self.title = title

    def render(self, name: str, *args: Any, **kwargs: Any) -> SafeString:
        return format_html(_LINES, super().render(name, *args, **kwargs), name, self.title)

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Any:
        lines = data.get(f"{name}.lines", "")
        # Browsers send a text area's line breaks as CRLF.
        return lines.replace("\r\n", "\n") if lines.strip() else data.get(name)
