"""Chooses whom a sandbox runs as: the runner's own user, or nobody if that is root."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

NOBODY = 65534


def user_inside() -> int:
    """0 stands for the runner's own user, which is how bubblewrap shows it inside."""
    if os.geteuid() != 0:
        return 0
    # An ordinary user who is root only in a namespace of one id, as under `unshare -r`, has no other to change to.
    ranges = _ranges("uid_map")
    return 0 if len(ranges) == 1 and ranges[0][1] != "0" and ranges[0][2] == "1" else NOBODY


def map_every_id(pid: int) -> None:
    """Lets bubblewrap mount from folders that are private to root, and the first program then become nobody."""
    for name in ("uid_map", "gid_map"):
        Path(f"/proc/{pid}/{name}").write_text(
            "".join(f"{first} {first} {count}\n" for first, _, count in _ranges(name))
        )


def give_to_nobody(paths: Iterable[Path]) -> None:
    for path in paths:
        os.chown(path, NOBODY, NOBODY)
        for _, folders, files, parent in os.fwalk(path):
            for name in (*folders, *files):
                os.chown(name, NOBODY, NOBODY, dir_fd=parent, follow_symlinks=False)


def _ranges(name: str) -> list[list[str]]:
    return [line.split() for line in Path("/proc/self", name).read_text().splitlines()]
