"""Picks a package's files out of a fetched tree. Runs in the child process, which so needs no validator."""

from __future__ import annotations

from contextlib import suppress

from formats.json_files import decode_json
from formats.paths import MAX_ICON_BYTES, icon_path, joined
from formats.refusal import Refusal
from packages.git.tree import Tree


def package_files(names: list[str], max_bytes: int, tree: Tree, folder: str) -> dict[str, bytes | str]:
    """Each file's bytes, or else its problem. Under "icon", the file that the last of them names as its icon."""
    files: dict[str, bytes | str] = {}
    for name in names:
        try:
            files[name] = tree.read(joined(folder, name), max_bytes)
        except Refusal as refusal:
            files[name] = str(refusal)
    with suppress(Refusal, UnicodeError):
        match decode_json(files[names[-1]]):
            case {"icon": str(icon)} if path := icon_path(icon.strip()):
                files["icon"] = tree.read(joined(folder, path), MAX_ICON_BYTES)
    return files
