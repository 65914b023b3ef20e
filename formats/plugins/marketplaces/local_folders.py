"""Reads and checks a marketplace or a plugin in a local folder, for `hubctl check`."""

from __future__ import annotations

import os
import stat
from functools import cached_property
from pathlib import Path

from formats.plugins.contents import Contents
from formats.plugins.files import Files, Kind
from formats.plugins.manifest import PLUGIN_JSON
from formats.plugins.marketplaces.reader import MARKETPLACE_JSON, open_marketplace
from formats.plugins.reader import read_plugin_files
from formats.refusal import Refusal
from formats.text import counted

# A work tree has these, but a commit seldom does.
_NOT_COMMITTED = frozenset([".git", ".venv", "node_modules", "__pycache__", ".DS_Store"])
_KINDS: dict[int, Kind] = {stat.S_IFDIR: "folder", stat.S_IFLNK: "link", stat.S_IFREG: "file"}


class DiskNode:
    def __init__(self, path: Path, mode: int) -> None:
        self._path = path
        kind = _KINDS[stat.S_IFMT(mode)]
        self.kind: Kind = "executable" if kind == "file" and mode & stat.S_IXUSR else kind

    @cached_property
    def children(self) -> dict[str, DiskNode]:
        paths = self._path.iterdir() if self.kind == "folder" else ()
        modes = {path: path.lstat().st_mode for path in paths if path.name not in _NOT_COMMITTED}
        # Like git, this passes over pipes, sockets and devices.
        return {path.name: DiskNode(path, mode) for path, mode in modes.items() if stat.S_IFMT(mode) in _KINDS}

    def read(self, max_bytes: int) -> bytes:
        if self.kind == "link":
            return os.fsencode(self._path.readlink())[: max_bytes + 1]
        with self._path.open("rb") as file:
            return file.read(min(max_bytes + 1, os.fstat(file.fileno()).st_size))


def folder_files(folder: Path) -> Files:
    return Files(DiskNode(folder, stat.S_IFDIR))


def marketplace_root(path: Path) -> Path | None:
    """The root of a marketplace or plugin, given that root, its .claude-plugin folder or the JSON file in that."""
    path = path.absolute()
    if path.name in ("marketplace.json", "plugin.json") and path.parent.name == ".claude-plugin":
        path = path.parent
    root = path.parent if path.name == ".claude-plugin" else path
    return root if any(os.path.lexists(root / file) for file in (MARKETPLACE_JSON, PLUGIN_JSON)) else None


def check_folder(folder: Path) -> list[str]:
    """Refuses an invalid marketplace or plugin, and returns a summary of a valid one. Nothing is fetched."""
    files = folder_files(folder)
    marketplace = open_marketplace(files)
    problems: list[str] = []
    lines = list(marketplace.notes)
    for entry in marketplace.entries:
        if entry.problem:
            problems.append(f"{entry.name}: {entry.problem}")
        elif not entry.source.url:
            try:
                contents, _ = read_plugin_files(files, entry.source, entry.name, entry.fields)
            except Refusal as refusal:
                problems += [f"{entry.name}: {problem}" for problem in refusal.problems]
            else:
                lines.append(_summary(contents))
                lines += [f"  {remark}" for remark in [*contents.notes, *contents.unavailable.values()]]
    if problems:
        raise Refusal(*problems)
    if not marketplace.name:
        return lines
    elsewhere = sum(bool(entry.source.url) for entry in marketplace.entries)
    unread = f", {elsewhere:,} of them in other repos and not fetched" if elsewhere else ""
    return [
        f"The marketplace {marketplace.name} is valid: {counted(len(marketplace.entries), 'plugin')}{unread}",
        *lines,
    ]


def _summary(contents: Contents) -> str:
    counts = {
        "remote server": len(contents.remote_servers),
        "local server": len(contents.local_servers),
        "skill": len(contents.skills),
        "command": len(contents.commands),
        "agent": len(contents.agents),
        "hook": len(contents.hooks),
        "other program": len(contents.programs),
    }
    parts = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    return f"{f'{contents.name} {contents.version}'.strip()} is valid: {parts or 'it holds nothing that the Hub knows'}"
