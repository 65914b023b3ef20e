"""Picks a package's files out of a fetched tree. Runs in the child process; the parent validates them."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from formats.json_files import decode_json
from formats.paths import MAX_ICON_BYTES, icon_path, joined
from formats.refusal import Refusal
from packages.git.tree import Tree


def package_files(names: list[str], max_bytes: int, tree: Tree, folder: str) -> dict[str, bytes | dict[str, Any]]:
    """Each file's bytes, or its refusal as data. Under "icon" is the icon that the last file, the manifest, names."""
    files: dict[str, bytes | dict[str, Any]] = {}
    for name in names:
        try:
            files[name] = tree.read(joined(folder, name), max_bytes)
        except Refusal as refusal:
            files[name] = refusal.as_data()
    manifest = files[names[-1]]
    with suppress(Refusal, UnicodeError):
        match decode_json(manifest) if isinstance(manifest, bytes) else None:
            case {"icon": str(icon)} if path := icon_path(icon.strip()):
                files["icon"] = tree.read(joined(folder, path), MAX_ICON_BYTES)
    return files
