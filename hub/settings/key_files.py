"""The keys that the Hub makes for itself, in the data folder."""

from __future__ import annotations

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def stored_keys(path: Path) -> list[str]:
    """The keys in the file, newest first. A missing file is made, with one new key."""
    if not path.exists():
        # Linking a finished private file lets nodes that start together agree on one key.
        with _new_key_before([], path) as made, suppress(FileExistsError):
            path.hardlink_to(made)
    return path.read_text(encoding="utf-8-sig").split()


def add_key(path: Path) -> None:
    """Puts a new key first. The older keys stay, for backups and for any secret that is being sealed just now."""
    with _new_key_before(stored_keys(path), path) as made:
        made.replace(path)
    # The key must be on the disk before any secret that it seals.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def _new_key_before(older: list[str], beside: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=beside.parent) as folder:
        made = Path(folder, beside.name)
        made.touch(0o600)
        with made.open("w") as file:
            file.writelines(f"{key}\n" for key in [secrets.token_urlsafe(48), *older])
            file.flush()
            os.fsync(file.fileno())
        yield made
