"""Server-sent events, as far as the Hub needs to see into them."""

from __future__ import annotations

import codecs
import re

_END = re.compile(rb"(?:\r\n|\n|\r(?!\n)){2}")
_ENDPOINT = re.compile(rb"\nevent:[ \t]*+endpoint[ \t]*+(?![^\n])")
_LONGEST_END = len(b"\r\n\r\n")
MESSAGE_START, MESSAGE_END = b"event: message\ndata: ", b"\n\n"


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
        # The pattern is tried only at line breaks, which are found many times faster.
        while (searched := next_line_break(self._unfinished, searched)) >= 0:
            if end := _END.match(self._unfinished, searched):
                events.append(bytes(memoryview(self._unfinished)[start : end.end()]))
                start = searched = end.end()
            else:
                searched += 1
        self._unfinished = self._unfinished[start:] if start else self._unfinished
        if events and self._is_at_start:
            # A stream may begin with this mark, but the SDK takes it for part of a field's name.
            events[0], self._is_at_start = events[0].removeprefix(codecs.BOM_UTF8), False
        return events

    def spill(self) -> bytes:
        """Gives up most of an event too large to hold. The rest comes as the next event."""
        spilled, self._unfinished = bytes(self._unfinished[:-_LONGEST_END]), self._unfinished[-_LONGEST_END:]
        return spilled


def next_line_break(text: bytes | bytearray, start: int) -> int:
    """The position of the first CR or LF from `start` on, or -1."""
    line_feed = text.find(b"\n", start)
    carriage_return = text.find(b"\r", start, line_feed if line_feed >= 0 else len(text))
    return carriage_return if carriage_return >= 0 else line_feed


def fields_of(event: bytes) -> tuple[bytes, bytes]:
    """The event's data, and its other lines, each with a line feed before it."""
    data, others = [], []
    for line in event.removeprefix(codecs.BOM_UTF8).splitlines():
        if line.startswith(b"data:"):
            data.append(line[5:])
        elif line:
            others += [b"\n", line]
    return b"\n".join(data).strip(), b"".join(others)


def is_endpoint(others: bytes) -> bool:
    """Whether these lines make it the event in which an HTTP+SSE server names its message URL."""
    return _ENDPOINT.search(others) is not None


def has_id(others: bytes) -> bool:
    return b"\nid:" in others


def event_of(data: bytes, others: bytes) -> bytes:
    """The opposite of `fields_of`, for data that is JSON or a URL. In JSON, a line feed is only white space."""
    data_line = [b"\ndata: ", data.replace(b"\n", b" ")] if data else []
    return b"".join([others, *data_line, b"\n\n"]).removeprefix(b"\n")


def message_event(message: bytes) -> bytes:
    return b"".join([MESSAGE_START, on_one_line(message), MESSAGE_END])


def on_one_line(text: bytes) -> bytes:
    """In JSON a line break is only white space, but in a stream it would let a server begin an event of its own."""
    return text.replace(b"\n", b" ").replace(b"\r", b" ")
