"""What the tar and zip readers have in common: an entry, and the limits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

MAX_UNPACKED_BYTES = 32 * 1024 * 1024
MAX_ENTRIES = 10_000

UNPACKS_TOO_LARGE = "The archive unpacks to more than 32 MiB."
TOO_MANY_ENTRIES = f"The archive has more than {MAX_ENTRIES:,} entries."
DAMAGED = "The archive is damaged or cut short: make it again."

Kind = Literal["file", "folder", "link", "other"]


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    size: int
    read: Callable[[], bytes]
