"""Reads a fetched commit. Runs in the child process, whose replies are built-in values."""

from __future__ import annotations

import stat
from dataclasses import asdict
from functools import cached_property
from typing import Any

from dulwich.objects import ObjectID

from packages.git_tree import Tree
from plugins.reading.files import Files, Kind
from plugins.reading.marketplace import Offer, list_plugins, open_marketplace
from plugins.reading.plugin import read_plugin_files

_KINDS: dict[int, Kind] = {stat.S_IFDIR: "folder", stat.S_IFLNK: "link", stat.S_IFREG: "file"}


class GitNode:
    def __init__(self, tree: Tree, mode: int, object_id: ObjectID) -> None:
        self._tree, self._id = tree, object_id
        kind = _KINDS.get(mode & 0o170000, "submodule")
        self.kind: Kind = "executable" if kind == "file" and mode & stat.S_IXUSR else kind

    @cached_property
    def children(self) -> dict[str, GitNode]:
        listing = self._tree.listing(self._id) if self.kind == "folder" else []
        return {name.decode(errors="surrogateescape"): GitNode(self._tree, mode, at) for name, mode, at in listing}

    def read(self, max_bytes: int) -> bytes:
        return self._tree.blob(self._id)[: max_bytes + 1]


def listing_in(tree: Tree, _folder: str) -> dict[str, Any]:
    return list_plugins(_files(tree), tree.commit).model_dump()


def offer_in(name: str, tree: Tree, _folder: str) -> dict[str, Any]:
    """The entry, and the plugin too if its files are in this repo."""
    files = _files(tree)
    marketplace = open_marketplace(files)
    offer = marketplace.offer_of(name)
    plugin = None if offer.source.url else _plugin(files, offer)
    return {"marketplace": marketplace.name, "fields": offer.fields, "source": asdict(offer.source), "plugin": plugin}


def plugin_in(offer: Offer, tree: Tree, _folder: str) -> dict[str, Any]:
    return _plugin(_files(tree), offer)


def _plugin(files: Files, offer: Offer) -> dict[str, Any]:
    contents, bundle = read_plugin_files(files, offer.source, offer.name, offer.fields)
    return {"contents": contents.model_dump(), "bundle": bundle}


def _files(tree: Tree) -> Files:
    return Files(GitNode(tree, stat.S_IFDIR, tree.root))
