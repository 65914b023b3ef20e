"""Reads a folder that a stranger's packages filled. Nothing here follows a link out of it."""

from __future__ import annotations

import errno
import hashlib
import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

MAX_READ_BYTES = 32 * 1024 * 1024
MAX_PATH_LENGTH = 1024
# What even an empty file or folder takes on disk, so that a limit on bytes also bounds their number.
_BLOCK_BYTES = 4096


def disk_use(folder: Path) -> int:
    """A tool may be writing there meanwhile."""
    total, seen = 0, set()
    for _, status in _walk(folder, while_changing=True):
        if status.st_ino not in seen:
            seen.add(status.st_ino)
            total += (status.st_size // _BLOCK_BYTES + 1) * _BLOCK_BYTES
    return total


def fingerprint(folder: Path) -> int:
    """Changes when any file does, without reading one: a writer can set a file's mtime back, but not its ctime."""
    return hash(frozenset((path, each.st_ino, each.st_size, each.st_ctime_ns) for path, each in _walk(folder)))


def content_hash(folder: Path) -> str:
    whole, start = hashlib.sha256(), len(str(folder))
    for path, status in sorted(_walk(folder), key=lambda each: each[0]):
        content = b""
        if stat.S_ISLNK(status.st_mode):
            content = os.fsencode(Path(path).readlink())
        elif stat.S_ISREG(status.st_mode):
            content = _file_hash(path)
        whole.update(b"%b\0%o\0%b\0" % (os.fsencode(path[start:]), status.st_mode, content))
    return whole.hexdigest()


def file_inside(folder: Path, relative: str) -> Path | None:
    """The real path, if it is that of a plain file in the folder."""
    try:
        path = (folder / relative).resolve()
        return path if path.is_relative_to(folder.resolve()) and path.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None


def read_inside(folder: Path, relative: str, limit: int = MAX_READ_BYTES) -> bytes:
    """Empty if there is no such file."""
    if not (path := file_inside(folder, relative)):
        return b""
    with path.open("rb") as file:
        return file.read(limit)


def write_new(path: Path, text: str) -> None:
    """Fails if anything is there already, since that could be a link."""
    with path.open("x", encoding="utf-8") as file:
        os.fchmod(file.fileno(), 0o644)
        file.write(text)


def remove(folder: Path) -> None:
    # shutil.rmtree recurses, and so fails on a tree that is deep enough.
    subprocess.run([shutil.which("rm", path=os.defpath) or "rm", "-rf", "--", folder], check=False)  # noqa: S603


def _walk(folder: Path, *, while_changing: bool = False) -> Iterator[tuple[str, os.stat_result]]:
    waiting, longest = [str(folder)], len(str(folder)) + MAX_PATH_LENGTH
    while waiting:
        try:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    if len(entry.path) > longest:
                        raise OSError(errno.ENAMETOOLONG, f"a path is longer than {MAX_PATH_LENGTH:,} characters")
                    yield entry.path, entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            if not while_changing:
                raise


def _file_hash(path: str) -> bytes:
    digest, descriptor = hashlib.sha256(), os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        while piece := os.read(descriptor, 256 * 1024):
            digest.update(piece)
    finally:
        os.close(descriptor)
    return digest.digest()
