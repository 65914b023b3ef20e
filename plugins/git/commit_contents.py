"""Reads a marketplace or a plugin in a fetched commit. Runs in the child process, so it returns built-in values."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from formats.plugins.contents import RemoteNames
from formats.plugins.documents import Document
from formats.plugins.files import Files
from formats.plugins.marketplaces.reader import MARKETPLACE_JSON, MarketplaceEntry, list_plugins, open_marketplace
from formats.plugins.mcp_servers.remote_names import find_remote_names
from formats.plugins.reader import read_plugin_files
from formats.refusal import Refusal
from packages.git.tree import Tree


def listing_in(tree: Tree, _folder: str) -> dict[str, Any]:
    return list_plugins(tree.files, tree.commit).model_dump()


def entry_in(name: str, tree: Tree, _folder: str) -> dict[str, Any]:
    return read_entry(tree.files, name)


def plugin_in(entry: MarketplaceEntry, tree: Tree, _folder: str) -> dict[str, Any]:
    return read_listed_plugin(tree.files, entry, [entry.fields])


def read_entry(files: Files, name: str) -> dict[str, Any]:
    """The entry, and the plugin too if its files are in this repo. A refusal is returned, with the names found."""
    try:
        marketplace = open_marketplace(files)
    except Refusal as refusal:
        # A repo with no marketplace is the plugin itself.
        folder = None if files.has(MARKETPLACE_JSON) else ""
        return _refused(refusal, find_remote_names(files, folder, name, []) | RemoteNames(is_complete=False))
    # A second entry of the same name is never used, but may declare servers too.
    entries = [each.fields for each in marketplace.entries if each.name == name]
    try:
        entry = marketplace.entry_named(name)
    except Refusal as refusal:
        # With a bad entry, the Hub can't tell where the plugin's files are.
        return _refused(refusal, find_remote_names(files, None, name, entries) | RemoteNames(is_complete=not entries))
    listed = {"marketplace": marketplace.name, "fields": entry.fields, "source": asdict(entry.source)}
    if entry.source.url:
        return listed | {"remote_names": find_remote_names(files, None, name, entries).model_dump()}
    return listed | read_listed_plugin(files, entry, entries)


def read_listed_plugin(files: Files, entry: MarketplaceEntry, entries: list[Document]) -> dict[str, Any]:
    names = find_remote_names(files, entry.source.folder, entry.name, entries)
    try:
        contents, bundle = read_plugin_files(files, entry.source, entry.name, entry.fields)
    except Refusal as refusal:
        return _refused(refusal, names)
    return {"contents": contents.model_dump(), "bundle": bundle, "remote_names": names.model_dump()}


def _refused(refusal: Refusal, names: RemoteNames) -> dict[str, Any]:
    return {"refusal": refusal.as_data(), "remote_names": names.model_dump()}
