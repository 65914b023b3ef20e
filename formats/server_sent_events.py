"""Server-sent events, as far as the Hub needs to see into them."""

from __future__ import annotations

import codecs
import re

_END = re.compile(rb"(?:\r\n|\n|\r(?!\n)){2}")
_LONGEST_END = len(b"\r\n\r\n")


class EventSplitter:
    """Holds back an unfinished event, which no client could use yet."""

    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._is_at_start = True

    def __len__(self) -> int:
        return len(self._unfinished)

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that this chunk finishes, each with its own line ends."""
        searched = max(len(self._unfinished) - _LONGEST_END + 1, 0)
        self._unfinished += chunk
        events, start = [], 0
        for end in _END.finditer(self._unfinished, searched):
            events.append(bytes(self._unfinished[start : end.end()]))
            start = end.end()
        self._unfinished = self._unfinished[start:] if start else self._unfinished
        if events and self._is_at_start:
            # A stream may begin with this mark, but the SDK takes it for part of a field's name.
            events[0], self._is_at_start = events[0].removeprefix(codecs.BOM_UTF8), False
        return events

    def spill(self) -> bytes:
        """Gives up most of an event too large to hold. The rest comes as the next event."""
        spilled, self._unfinished = bytes(self._unfinished[:-_LONGEST_END]), self._unfinished[-_LONGEST_END:]
        return spilled


def fields_of(event: bytes) -> tuple[bytes, list[bytes]]:
    """The event's data, and its other lines."""
    data, others = [], []
    for line in event.removeprefix(codecs.BOM_UTF8).splitlines():
        if line.startswith(b"data:"):
            data.append(line[5:])
        elif line:
            others.append(line)
    return b"\n".join(data).strip(), others


def is_endpoint(others: list[bytes]) -> bool:
    """Whether these lines make it the event in which an HTTP+SSE server names its message URL."""
    return any(line.startswith(b"event:") and line[6:].strip() == b"endpoint" for line in others)


def event_of(data: bytes, others: list[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in [*others, *([b"data: " + data] if data else [])]) + b"\n"
