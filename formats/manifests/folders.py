"""Reads and writes a package in a local folder, for `hubctl check` and `hubctl init`."""

from __future__ import annotations

import json
from pathlib import Path

from formats.manifests.definition import Package
from formats.manifests.reader import MANIFEST, PACKAGE_JSON, check_file_size, read_package_files
from formats.refusal import Refusal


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


def write_package(folder: Path, name: str, manifest: dict[str, object]) -> None:
    """Writes package.json and kndl.json, unless one of them is invalid or exists already."""
    documents = {PACKAGE_JSON: {"name": name, "version": "0.1.0"}, MANIFEST: manifest}
    files = {
        file: (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
        for file, document in documents.items()
    }
    read_package_files(files.__getitem__)
    if taken := [file for file in files if (folder / file).exists() or (folder / file).is_symlink()]:
        raise Refusal(*(f"{file}: The file is already there, so nothing was written." for file in taken))
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        with (folder / file).open("xb") as new:
            new.write(content)
