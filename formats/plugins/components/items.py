"""Finds a plugin's skills, commands and agents among its copied files."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator

from formats.json_values import line_of, list_of, object_of
from formats.paths import joined
from formats.plugins.bundles.packing import File
from formats.plugins.components.front_matter import field_of
from formats.plugins.contents import Item
from formats.plugins.documents import Document
from formats.plugins.manifest import Manifest
from formats.text import quoted_line

SKILL_MD = "SKILL.md"
# Launchers name files after items.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


class Items:
    """Finds the items of each kind, and fills in `listed` as it does so.

    `listed` has each field that the manifest set, as the paths that were found, in the form that harnesses load.
    """

    def __init__(self, files: dict[str, File], manifest: Manifest, notes: list[str]) -> None:
        self._files, self._manifest, self._notes = files, manifest, notes
        self._sorted = sorted(files)
        self.listed: Document = {}

    def skills(self) -> list[Item]:
        folders = dict.fromkeys(self._skills_in("skills"))
        for path in self._manifest.paths("skills"):
            found = [path] if joined(path, SKILL_MD) in self._files else list(self._skills_in(path))
            folders |= dict.fromkeys(found)
            if found:
                self.listed.setdefault("skills", []).append(f"./{path}")
            else:
                self._notes.append(f"skills names {quoted_line(path) or './'}, but there is no {SKILL_MD} there.")
        if not folders and SKILL_MD in self._files:
            folders[""] = None
            self.listed["skills"] = ["./"]
        plugin = self._manifest.fields["name"]
        return [self._item(joined(path, SKILL_MD), path.rpartition("/")[2] or plugin, path or ".") for path in folders]

    def agents(self) -> list[Item]:
        agents = [self._item(path, name, path) for path, name in self._markdown("agents").items()]
        if "agents" in self._manifest.fields:
            # Claude Code refuses a folder here.
            self.listed["agents"] = [f"./{agent.path}" for agent in agents]
        return agents

    def commands(self) -> list[Item]:
        values = list_of(self._manifest.fields.get("commands"))
        named = {name: object_of(each) for value in values for name, each in object_of(value).items()}
        found = {path: self._command(name, path, {}) for path, name in self._markdown("commands").items()}
        listed = {command.name: {"source": f"./{path}"} for path, command in found.items()}
        for name, fields in named.items():
            if (path := self._file_of(name, fields)) is None:
                self._notes.append(f'The command "{quoted_line(name, 80)}" was left out: it has no plain name or text.')
                continue
            if path in found:
                listed.pop(found[path].name, None)
            found[path] = self._command(name, path, fields)
            listed[name] = {key: value for key, value in fields.items() if key != "content"} | {"source": f"./{path}"}
        if "commands" in self._manifest.fields:
            present = [f"./{path}" for path in self._manifest.paths("commands") if self._markdown_at(path)]
            self.listed["commands"] = listed if named else present
        return list(found.values())

    def _file_of(self, name: str, fields: Document) -> str | None:
        """The path of a command that the manifest defines by name. A file is added for one with inline text."""
        if not _NAME.fullmatch(name):
            return None
        if isinstance(fields.get("content"), str):
            path = f".claude-plugin/commands/{name}.md"
            self._files[path] = File(fields["content"].encode(errors="replace"))
            return path
        paths = Manifest({"source": fields.get("source")}, only_listed=False).paths("source")
        return next((path for path in paths if path in self._files), None)

    def _markdown(self, field: str) -> dict[str, str]:
        """The items' names by path. If the manifest lists any paths, the default folder is not searched."""
        if field not in self._manifest.fields:
            return self._markdown_at(field)
        found: dict[str, str] = {}
        for path in self._manifest.paths(field):
            found |= (here := self._markdown_at(path))
            if not here:
                self._notes.append(f"{field} names {quoted_line(path) or './'}, but there is no Markdown file there.")
        return found

    def _markdown_at(self, path: str) -> dict[str, str]:
        inside = {path: path.rpartition("/")[2]} if path in self._files else dict(self._under(path))
        return {file: rest[:-3].replace("/", ":") for file, rest in inside.items() if re.search(r"[^/.]\.md$", rest)}

    def _skills_in(self, folder: str) -> Iterator[str]:
        return (file.rpartition("/")[0] for file, rest in self._under(folder) if rest.partition("/")[2] == SKILL_MD)

    def _under(self, folder: str) -> Iterator[tuple[str, str]]:
        """Each file's path, and the part of it below the folder."""
        prefix = joined(folder, "")
        # "0" is the character after "/".
        end = bisect_left(self._sorted, f"{folder}0") if folder else None
        return ((path, path.removeprefix(prefix)) for path in self._sorted[bisect_left(self._sorted, prefix) : end])

    def _command(self, name: str, path: str, fields: Document) -> Item:
        description = line_of(fields.get("description")) or field_of(self._files[path].content, "description")
        return Item(name=name, description=description, path=path)

    def _item(self, file: str, default_name: str, path: str) -> Item:
        content = self._files[file].content
        name = field_of(content, "name")
        description = field_of(content, "description")
        return Item(name=name if _NAME.fullmatch(name) else default_name, description=description, path=path)
