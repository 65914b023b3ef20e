"""The files of one fetched commit, read from its pack in memory. Runs in the child process."""

from __future__ import annotations

import stat
from contextlib import suppress
from typing import BinaryIO

from dulwich import objects
from dulwich.errors import ObjectFormatException
from dulwich.object_format import SHA1
from dulwich.objects import ObjectID
from dulwich.pack import MemoryPackIndex, Pack, PackData

from formats.refusal import Refusal
from formats.text import quoted_line

_DAMAGED = "The host sent a commit whose files are damaged or missing."


class Tree:
    def __init__(self, pack: BinaryIO, wanted: ObjectID) -> None:
        data = PackData.from_file(pack, SHA1)
        data.check()
        # Indexing hashes every object, so what is found under an id is what that id names.
        self._pack = Pack.from_objects(data, MemoryPackIndex(list(data.sorted_entries()), SHA1))
        target = self._pack[wanted]
        while isinstance(target, objects.Tag):
            target = self._pack[target.object[1]]
        if not isinstance(target, objects.Commit):
            raise Refusal("The ref does not name a commit.", field="ref")
        self.commit = target.id.decode()
        self.root = target.tree

    def require_folder(self, path: str) -> None:
        mode, _ = self._find(path)
        if stat.S_ISDIR(mode):
            return
        shown = quoted_line(path)
        if stat.S_ISLNK(mode) or objects.S_ISGITLINK(mode):
            kind = "symlink" if stat.S_ISLNK(mode) else "submodule"
            raise Refusal(f"{shown} leads through a {kind}, which the Hub doesn't follow.", field="folder")
        raise Refusal(f"The repo has no folder {shown} at {self.commit[:7]}.", field="folder")

    def read(self, path: str, max_bytes: int) -> bytes:
        """A regular file, cut one byte past `max_bytes`. Refusals read on from the file's name."""
        mode, blob = self._find(path)
        if stat.S_ISLNK(mode):
            raise Refusal("The file is a symlink: commit the file itself.")
        if not stat.S_ISREG(mode):
            folder = path.rpartition("/")[0]
            where = f"{quoted_line(folder)}/" if folder else "the repo's root"
            raise Refusal(f"The file is missing from {where} at {self.commit[:7]}.")
        return self.blob(blob)[: max_bytes + 1]

    def listing(self, folder: ObjectID) -> list[tuple[bytes, int, ObjectID]]:
        """The name, mode and id of each thing in a folder. Git itself would refuse some names that a host can send."""
        try:
            entries = objects.parse_tree(self._raw(folder, objects.Tree.type_num), SHA1.oid_length)
            return [(name, mode, ObjectID(sha)) for name, mode, sha in entries]
        except (ObjectFormatException, ValueError):
            raise Refusal(_DAMAGED) from None

    def blob(self, file: ObjectID) -> bytes:
        return self._raw(file, objects.Blob.type_num)

    def _raw(self, wanted: ObjectID, expected_type: int) -> bytes:
        with suppress(KeyError):
            found_type, content = self._pack.get_raw(wanted)
            if found_type == expected_type:
                return content
        raise Refusal(_DAMAGED)

    def _find(self, path: str) -> tuple[int, ObjectID]:
        """The mode and id at a path, or of the link or submodule on the way there. Mode 0 if there is nothing."""
        mode, found = stat.S_IFDIR, self.root
        for name in filter(None, path.encode().split(b"/")):
            if stat.S_ISLNK(mode) or objects.S_ISGITLINK(mode):
                break
            folder = self._pack[found] if stat.S_ISDIR(mode) else None
            if not isinstance(folder, objects.Tree) or name not in folder:
                return 0, found
            mode, found = folder[name]
        return mode, found
