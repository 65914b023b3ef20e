"""Repos in memory, for testing the reader's forms without git."""

import json

import pytest

from formats.plugins.bundles.packing import files_in
from formats.plugins.files import Files
from formats.plugins.marketplaces.reader import list_plugins, open_marketplace
from formats.plugins.reader import read_plugin_files
from formats.refusal import Refusal
from tests.support.git_host import Executable, Submodule, Symlink
from tests.support.marketplace import PLUGIN_JSON, as_bytes


class Node:
    def __init__(self, kind="folder", content=b""):
        self.kind, self.content, self.children = kind, content, {}

    def read(self, max_bytes):
        return self.content[: max_bytes + 1]


def tree(files):
    root = Node()
    for path, content in files.items():
        *folders, name = path.split("/")
        folder = root
        for step in folders:
            folder = folder.children.setdefault(step, Node())
        match content:
            case Symlink(target):
                folder.children[name] = Node("link", target.encode())
            case Submodule():
                folder.children[name] = Node("submodule")
            case Node():
                folder.children[name] = content
            case _:
                kind = "executable" if isinstance(content, Executable) else "file"
                folder.children[name] = Node(kind, as_bytes(content))
    return Files(root)


class Read:
    def __init__(self, files, name="linear"):
        repo = tree(files)
        entry = open_marketplace(repo).entry_named(name)
        self.contents, self.bundle = read_plugin_files(repo, entry.source, entry.name, entry.fields)
        self.files = files_in(self.bundle)
        self.manifest = json.loads(self.files[PLUGIN_JSON].content)


def listing(files):
    return list_plugins(tree(files), "c" * 40)


def refusal_of(call, *arguments):
    with pytest.raises(Refusal) as raised:
        call(*arguments)
    return str(raised.value)
