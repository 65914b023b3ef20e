"""Joins a plugin's plugin.json and its marketplace entry into one manifest, as Claude Code does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from formats.git_source import MAX_FOLDER_LENGTH
from formats.json_values import list_of, object_of
from formats.paths import inner_path
from formats.plugins.documents import Document, read_document, read_json
from formats.plugins.files import Files
from formats.refusal import Refusal
from formats.text import quoted_line

PLUGIN_JSON = ".claude-plugin/plugin.json"
MAX_LISTED = 1000
ITEM_FIELDS = ("skills", "commands", "agents")
COMPONENT_FIELDS = (*ITEM_FIELDS, "hooks", "mcpServers", "lspServers", "outputStyles")
DEFAULT_FILES = {
    "mcpServers": ".mcp.json",
    "hooks": "hooks/hooks.json",
    "lspServers": ".lsp.json",
    "monitors": "monitors/monitors.json",
}
_OTHER_FIELDS = ("version", "description", "author", "homepage", "repository", "license", "keywords", "userConfig")


@dataclass(frozen=True)
class Manifest:
    fields: Document
    # True if the marketplace entry picks this plugin's parts out of a folder that may hold other plugins' too.
    only_listed: bool

    def paths(self, field: str) -> list[str]:
        """The paths of the files and folders that a field names. What the field holds inline is skipped."""
        values = list_of(self.fields.get(field))
        if field == "commands":
            values = values + [object_of(each).get("source") for value in values for each in object_of(value).values()]
        named = (value for value in values if isinstance(value, str) and "://" not in value)
        return list(dict.fromkeys(_listed_path(field, value) for value in named))

    def declarations(self, files: Files, field: str, notes: list[str]) -> Iterator[object]:
        """What the field's default file holds, then each file that it names, then what it holds inline."""
        default_file, listed = DEFAULT_FILES[field], self.paths(field)
        if default_file not in listed and not self.only_listed:
            yield from list_of(read_json(files, default_file, notes))
        for path in listed:
            if path.endswith((".mcpb", ".dxt")):
                notes.append(f"{quoted_line(path)} was left out: the Hub doesn't open packed MCP servers.")
            elif (found := read_json(files, path, notes)) is None:
                notes.append(f"{field} names {quoted_line(path) or './'}, but the plugin has no such file.")
            else:
                yield from list_of(found)
        for value in list_of(self.fields.get(field)):
            if isinstance(value, dict):
                yield value
            elif not isinstance(value, str) or "://" in value:
                notes.append(f"A value of {field} was left out: it is neither an object nor a path in the plugin.")


def read_manifest(files: Files, name: str, entry: Document, notes: list[str]) -> Manifest:
    own = read_document(files, PLUGIN_JSON, notes)
    given = {field: entry[field] for field in COMPONENT_FIELDS if entry.get(field) is not None}
    only_listed = entry.get("strict") is False and any(field in given for field in ITEM_FIELDS)
    fields = {field: entry[field] for field in _OTHER_FIELDS if field in entry} | (own or {}) | {"name": name}
    fields = {field: value for field, value in fields.items() if value is not None}
    if own is None or only_listed:
        fields = {field: value for field, value in fields.items() if field not in COMPONENT_FIELDS} | given
    else:
        for field, added in given.items():
            # Listing commands or agents hides their default folder, which an entry only means to add to.
            default = field if field in ("commands", "agents") and field in files.root.children else None
            had = list_of(fields.get(field, default))
            fields[field] = had + list_of(added) if had else added
    manifest = Manifest(fields, only_listed)
    for field in COMPONENT_FIELDS:
        if len(list_of(fields.get(field))) > MAX_LISTED:
            raise Refusal(f"{field} must list at most {MAX_LISTED:,} paths.")
        manifest.paths(field)
    return manifest


def _listed_path(field: str, text: str) -> str:
    path = inner_path(text.strip().removeprefix("${CLAUDE_PLUGIN_ROOT}/"))
    if path is None:
        raise Refusal(f"{field} must stay inside the plugin, with no .. or absolute path: {quoted_line(text)}")
    if len(path) > MAX_FOLDER_LENGTH:
        raise Refusal(f"{field} must name paths of at most {MAX_FOLDER_LENGTH} characters.")
    return path
