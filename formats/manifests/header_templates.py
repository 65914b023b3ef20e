"""Finds and fills in the variables of a plugin's headers, whose values are Workspace secrets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# ${NAME} or ${NAME:-default}. The plugin reader writes every other way to name a variable in this form.
VARIABLE = re.compile(rf"\$\{{(?P<name>{VARIABLE_NAME.pattern})(?::-(?P<default>[^}}]*))?\}}")


def variables_in(texts: Iterable[str]) -> dict[str, bool]:
    """The variables that the texts name, and whether each needs a value because some use of it has no default."""
    needed: dict[str, bool] = {}
    for found in (found for text in texts for found in VARIABLE.finditer(text)):
        needed[found["name"]] = needed.get(found["name"], False) or found["default"] is None
    return needed


def filled_headers(templates: Mapping[str, str], values: Mapping[str, str]) -> dict[str, str]:
    """A header with a variable that comes out empty is left out, so that no bare `Bearer` is sent."""

    def value_of(found: re.Match[str]) -> str:
        return values.get(found["name"]) or found["default"] or ""

    return {
        name: VARIABLE.sub(value_of, template)
        for name, template in templates.items()
        if all(map(value_of, VARIABLE.finditer(template)))
    }
