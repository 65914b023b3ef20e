"""The files of one fetched commit, read from its pack in memory. Runs in the child process."""

from __future__ import annotations

import stat
from contextlib import suppress
from functools import cached_property
from typing import BinaryIO

from dulwich import objects
from dulwich.errors import ObjectFormatException
from dulwich.object_format import SHA1
from dulwich.objects import ObjectID
from dulwich.pack import MemoryPackIndex, Pack, PackData

from formats.plugins.files import Files, Kind, not_followed
from formats.refusal import Refusal
from formats.text import quoted_line

_DAMAGED = "The host sent a commit whose files are damaged or missing."
_KINDS: dict[int, Kind] = {stat.S_IFDIR: "folder", stat.S_IFLNK: "link", stat.S_IFREG: "file"}


class Tree:
    """A commit's id and files. Packages are read with the methods here, which follow no link; plugins use `files`."""

    def __init__(self, pack: BinaryIO, wanted: ObjectID) -> None:
        data = PackData.from_file(pack, SHA1)
        data.check()
        # Indexing hashes every object, so what is found under an id is what that id names.
        indexed = Pack.from_objects(data, MemoryPackIndex(list(data.sorted_entries()), SHA1))
        target = indexed[wanted]
        while isinstance(target, objects.Tag):
            target = indexed[target.object[1]]
        if not isinstance(target, objects.Commit):
            raise Refusal("The ref does not name a commit.", field="ref")
        self.commit = target.id.decode()
        self.files = Files(_GitNode(indexed, stat.S_IFDIR, target.tree))

    def require_folder(self, path: str) -> None:
        node = self.files.find(path, follow_links=False)
        if node and node.kind in ("link", "submodule"):
            raise not_followed(path, "a symlink" if node.kind == "link" else "a submodule", field="folder")
        if not node or node.kind != "folder":
            raise Refusal(f"The repo has no folder {quoted_line(path)} at {self.commit[:7]}.", field="folder")

    def read(self, path: str, max_bytes: int) -> bytes:
        """A regular file, cut one byte past `max_bytes`. The caller puts the file's name before a refusal."""
        node = self.files.find(path, follow_links=False)
        if node and node.kind == "link":
            raise Refusal("The file is a symlink: commit the file itself.")
        if not node or node.kind not in ("file", "executable"):
            folder = path.rpartition("/")[0]
            where = f"{quoted_line(folder)}/" if folder else "the repo's root"
            raise Refusal(f"The file is missing from {where} at {self.commit[:7]}.", code="missing")
        return node.read(max_bytes)


class _GitNode:
    def __init__(self, pack: Pack, mode: int, object_id: ObjectID) -> None:
        self._pack, self._id = pack, object_id
        kind = _KINDS.get(mode & 0o170000, "submodule")
        self.kind: Kind = "executable" if kind == "file" and mode & stat.S_IXUSR else kind

    @cached_property
    def children(self) -> dict[str, _GitNode]:
        """The names are as the host sent them, including those that git itself would refuse."""
        if self.kind != "folder":
            return {}
        try:
            return {
                name.decode(errors="surrogateescape"): _GitNode(self._pack, mode, ObjectID(sha))
                for name, mode, sha in objects.parse_tree(self._content(objects.Tree.type_num), SHA1.oid_length)
            }
        except (ObjectFormatException, ValueError):
            raise Refusal(_DAMAGED) from None

    def read(self, max_bytes: int) -> bytes:
        return self._content(objects.Blob.type_num)[: max_bytes + 1]

    def _content(self, expected_type: int) -> bytes:
        with suppress(KeyError):
            found_type, content = self._pack.get_raw(self._id)
            if found_type == expected_type:
                return content
        raise Refusal(_DAMAGED)
