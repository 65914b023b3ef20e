"""Reads a marketplace's list of plugins. A repo that holds a single plugin is read as a list of one."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from pydantic import BaseModel

from formats.json_values import line_of, object_of
from formats.plugins.documents import Document, problems_labelled, read_document
from formats.plugins.files import Files
from formats.plugins.manifest import PLUGIN_JSON
from formats.plugins.marketplaces.sources import Source, parse_source
from formats.plugins.reader import read_declarations
from formats.refusal import Refusal
from formats.text import clean_name, quoted_line

MARKETPLACE_JSON = ".claude-plugin/marketplace.json"
MAX_MARKETPLACE_BYTES = 5 * 1024 * 1024
MAX_ENTRIES = 5000
# A plugin's name becomes a folder's name, and a bare key in Codex's TOML.
PLUGIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
NAME_RULE = "must be 1 to 64 letters, digits, hyphens or underscores, and start with a letter or digit."


class ListedPlugin(BaseModel):
    name: str
    description: str = ""
    category: str = ""
    # The URL of the repo that holds the plugin's files, if that is not the marketplace's own.
    elsewhere: str = ""
    # Why the plugin can't be used, if it can't.
    problem: str = ""


class Listing(BaseModel):
    # Empty for a repo that holds a single plugin.
    name: str
    description: str = ""
    commit: str
    entries: list[ListedPlugin]


@dataclass(frozen=True)
class MarketplaceEntry:
    """An entry of marketplace.json, with its parsed source or else the reason that it is invalid."""

    name: str
    fields: Document = field(default_factory=dict)
    source: Source = field(default_factory=lambda: Source(""))
    problem: str = ""


@dataclass(frozen=True)
class Marketplace:
    name: str
    description: str
    entries: list[MarketplaceEntry]
    renames: Document = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def entry_named(self, name: str) -> MarketplaceEntry:
        if not PLUGIN_NAME.fullmatch(name):
            raise Refusal(f"A plugin's name {NAME_RULE}", field="name")
        if not self.name:
            return replace(self.entries[0], name=name)
        entry = next((entry for entry in self.entries if entry.name == name), None)
        if entry is None:
            hint = f" It is now called {renamed}." if (renamed := line_of(self.renames.get(name), 64)) else ""
            raise Refusal(f"The marketplace {self.name} has no plugin {name}.{hint}", field="name")
        if entry.problem:
            raise Refusal(entry.problem)
        return entry


def open_marketplace(files: Files) -> Marketplace:
    notes: list[str] = []
    document = read_document(files, MARKETPLACE_JSON, notes, MAX_MARKETPLACE_BYTES)
    if document is None:
        return _single_plugin(files)
    name, entries, metadata = document.get("name"), document.get("plugins"), object_of(document.get("metadata"))
    with problems_labelled(MARKETPLACE_JSON):
        name = clean_name(name if isinstance(name, str) else "", "name")
        if not isinstance(entries, list):
            raise Refusal("plugins must be a list.")
        if len(entries) > MAX_ENTRIES:
            raise Refusal(f"plugins must list at most {MAX_ENTRIES:,} plugins.")
    taken: set[str] = set()
    entries = [_written_entry(index, entry, metadata.get("pluginRoot"), taken) for index, entry in enumerate(entries)]
    description = line_of(document.get("description")) or line_of(metadata.get("description"))
    return Marketplace(name, description, entries, object_of(document.get("renames")), notes)


def list_plugins(files: Files, commit: str) -> Listing:
    marketplace = open_marketplace(files)
    entries = [_entry(files, entry) for entry in marketplace.entries]
    return Listing(name=marketplace.name, description=marketplace.description, commit=commit, entries=entries)


def _single_plugin(files: Files) -> Marketplace:
    manifest = read_document(files, PLUGIN_JSON, [])
    if manifest is None:
        raise Refusal(f"The repo has neither {MARKETPLACE_JSON} nor {PLUGIN_JSON} at its root.")
    # This name is only a suggestion: whoever adds the plugin chooses its name.
    name = re.sub("[^A-Za-z0-9_-]+", "-", line_of(manifest.get("name"))).strip("_-")[:64]
    return Marketplace("", line_of(manifest.get("description")), [MarketplaceEntry(name or "plugin")])


def _written_entry(index: int, entry: object, plugin_root: object, taken: set[str]) -> MarketplaceEntry:
    fields = object_of(entry)
    name = fields["name"].strip() if isinstance(fields.get("name"), str) else ""
    try:
        if not isinstance(entry, dict):
            raise Refusal("The entry must be an object with a name and a source.")
        if not PLUGIN_NAME.fullmatch(name):
            raise Refusal(f"name {NAME_RULE}")
        if name in taken:
            raise Refusal("An earlier entry has this name too.")
        taken.add(name)
        return MarketplaceEntry(name, fields, parse_source(fields.get("source"), plugin_root))
    except Refusal as refusal:
        return MarketplaceEntry(
            quoted_line(name, 80) or f"plugins[{index}]", fields, problem=" ".join(refusal.problems)
        )


def _entry(files: Files, entry: MarketplaceEntry) -> ListedPlugin:
    """Describes a plugin from its JSON files. No file is copied, since many entries may share one large folder."""
    description, problem = line_of(entry.fields.get("description")), entry.problem
    if not (problem or entry.source.url):
        try:
            _, contents = read_declarations(files.plugin_at(entry.source.folder), entry.name, entry.fields, [])
            description = description or contents.description
        except Refusal as refusal:
            problem = " ".join(refusal.problems)
    category = line_of(entry.fields.get("category"), 80)
    return ListedPlugin(
        name=entry.name, description=description, category=category, elsewhere=entry.source.url, problem=problem
    )
