"""What a secret may be called, and how many a Workspace may have."""

from __future__ import annotations

import re

from formats.plugins.contents import RESERVED_VARIABLES
from formats.refusal import Refusal

MAX_SECRETS = 500
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")


def checked_name(text: str, field: str) -> str:
    name, where = text.strip(), "" if field == "name" else f"{field}: "
    if not _NAME.fullmatch(name):
        rule = "1 to 128 letters, digits or _, and not start with a digit"
        raise Refusal(f"{where}A secret's name must be {rule}, such as LINEAR_TOKEN.", field=field)
    if name in RESERVED_VARIABLES:
        raise Refusal(f"{where}{name} is reserved, so no secret can have that name.", field=field)
    return name
