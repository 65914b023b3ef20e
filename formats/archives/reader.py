"""Reads a package from a .tgz or .zip, in memory. Nothing is ever extracted."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace

from formats.archives.entries import Entry
from formats.archives.tar import GZIP_MAGIC, is_plain_tar, tar_entries
from formats.archives.zip import ZIP_MAGIC, zip_entries
from formats.manifests.definition import Package
from formats.manifests.reader import MANIFEST, PACKAGE_JSON, check_file_size, read_package_files
from formats.paths import MAX_ICON_BYTES, icon_path, inner_path, joined
from formats.refusal import Refusal
from formats.text import quoted_line

MAX_ARCHIVE_BYTES = 4 * 1024 * 1024
MAX_PATH_LENGTH = 4096
_MAX_NAMED = 10
_MACOS_LITTER = re.compile(r"(^|/)(__MACOSX(/|$)|\._[^/]*$|\.DS_Store$)")


def read_archive(content: bytes) -> Package:
    by_path = _by_path(_entries(content))
    root = _root(by_path)

    def read(name: str) -> bytes:
        match by_path.get(joined(root, name), []):
            case []:
                where = f"{quoted_line(root)}/" if root else "root"
                raise Refusal(f"The file is missing from the archive's {where}.", code="missing")
            case [Entry(kind="file") as entry]:
                check_file_size(entry.size)
                return entry.read()
            case [Entry(kind="link")]:
                raise Refusal("The file is a link: put the file itself in the archive.")
            case [_]:
                raise Refusal("It is not a regular file.")
            case _:
                raise Refusal("The file is in the archive more than once.", code="duplicate")

    package = read_package_files(read)
    if path := icon_path(package.definition.icon):
        match by_path.get(_composed(joined(root, path))):
            case [Entry(kind="file") as icon] if icon.size <= MAX_ICON_BYTES:
                return replace(package, icon_file=icon.read())
    return package


def _entries(content: bytes) -> list[Entry]:
    if len(content) > MAX_ARCHIVE_BYTES:
        raise Refusal("The archive is larger than 4 MiB.", code="too_large")
    if content.startswith(GZIP_MAGIC):
        return tar_entries(content)
    if content.startswith(ZIP_MAGIC):
        return zip_entries(content)
    # git archive makes a plain tar by default, and Safari makes one of every .tgz that it downloads.
    if is_plain_tar(content):
        return tar_entries(content)
    raise Refusal("The file is not a .tgz or .zip archive.")


def _by_path(entries: list[Entry]) -> dict[str, list[Entry]]:
    by_path = defaultdict(list)
    outside = []
    for entry in entries:
        if len(entry.name) > MAX_PATH_LENGTH:
            raise Refusal(f"The archive has a path of more than {MAX_PATH_LENGTH} characters.", code="too_large")
        path = inner_path(entry.name)
        if path is None:
            outside.append(f"The archive has an entry outside it, absolute or with a ..: {quoted_line(entry.name)}")
        elif path and not _MACOS_LITTER.search(path):
            by_path[_composed(path)].append(entry)
    if outside:
        raise Refusal(*outside[:_MAX_NAMED])
    return by_path


def _composed(path: str) -> str:
    """macOS stores an accented letter as two characters, and editors type it as one."""
    return unicodedata.normalize("NFC", path)


def _root(by_path: dict[str, list[Entry]]) -> str:
    if PACKAGE_JSON in by_path or MANIFEST in by_path:
        return ""
    folders = {path.partition("/")[0] for path in by_path if "/" in path}
    if len(folders) > 1:
        raise Refusal(
            f"The archive has {len(folders)} top-level folders: "
            f"{PACKAGE_JSON} and {MANIFEST} must be at its root, or in its one top-level folder."
        )
    return folders.pop() if folders else ""
