"""The keys that the Hub makes for itself on first start."""

from __future__ import annotations

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def stored_key(path: Path) -> str:
    if not path.exists():
        # Linking a finished private file lets nodes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as made, suppress(FileExistsError):
            made.write(secrets.token_urlsafe(48) + "\n")
            made.flush()
            os.fsync(made.fileno())
            path.hardlink_to(made.name)
    return path.read_text().strip()
