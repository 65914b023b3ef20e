"""Normalizes paths inside an archive or a repo, and finds a package's icon among them."""

from __future__ import annotations

import re

MAX_ICON_BYTES = 512 * 1024
_ABSOLUTE = re.compile(r"/|[A-Za-z]:(/|$)")


def inner_path(text: str) -> str | None:
    """Turns `./a\\b/` into `a/b`, and the top folder into "". None for a path that is absolute or has a `..`."""
    path = text.replace("\\", "/")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    return None if _ABSOLUTE.match(path) or ".." in parts else "/".join(parts)


def joined(folder: str, path: str) -> str:
    return f"{folder}/{path}" if folder else path


def icon_path(icon: str) -> str | None:
    """Where in the package a manifest's icon is, if it names a file there."""
    return None if "://" in icon else inner_path(icon) or None
