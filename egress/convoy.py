"""Has calls that arrive together take each step together, while the code of that step is in the processor's caches.

A whole call's code does not fit them, so calls that each run from start to end load all of it again.
"""

from __future__ import annotations

from collections.abc import Generator

# The first call of a burst looks as if it were alone, so a convoy goes on for this many stops after calls overlapped.
STOPS = 256


class Convoy:
    """Awaiting it lets the others catch up, for one turn of the event loop, if calls have lately overlapped."""

    __slots__ = ("_size", "_stops_left")

    def __init__(self) -> None:
        self._size = self._stops_left = 0

    def join(self) -> None:
        if self._size:
            self._stops_left = STOPS
        self._size += 1

    def leave(self) -> None:
        self._size -= 1

    def __await__(self) -> Generator[None, None, None]:
        if self._stops_left:
            self._stops_left -= 1
            yield
