"""A package in a folder on this machine, for its author."""

from __future__ import annotations

from pathlib import Path

from core.refusal import Refusal
from packages.definition import Package
from packages.manifest import check_file_size, read_package_files


def read_folder(folder: Path) -> Package:
    def read(name: str) -> bytes:
        file = folder / name
        # Git and archives would keep the link, and the Hub would refuse it there.
        if file.is_symlink():
            raise Refusal("The file is a link: put the file itself in the folder.")
        if not file.is_file():
            raise Refusal("The file is missing from the folder.")
        check_file_size(file.stat().st_size)
        return file.read_bytes()

    return read_package_files(read)
