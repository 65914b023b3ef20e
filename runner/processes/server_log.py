"""What the processes of one key write that is not MCP, on its way to the Hub, which masks it.

The Hub can mask only a secret that it sees whole. So a line is passed on whole or not at all.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable

from formats.hosted.runner_api import Event
from formats.text import counted

MAX_LINE_BYTES = 32 * 1024
BURST_BYTES, BYTES_A_SECOND = 128 * 1024, 4 * 1024
# Of the lines past the rate, these are still sent when a process dies, because they may say why.
_LAST_LINES = 20
_BYTES_FOR_A_LINE = 32
_SHORTEST_PART_OF_A_SECRET = 8
_OVERLONG = f"[The runner left out a line of over {MAX_LINE_BYTES // 1024} KiB.]"


class ServerLog:
    def __init__(self, tell: Callable[[Event], None], secrets: Iterable[str]) -> None:
        self._tell = tell
        # A secret of several lines, such as a private key, could be split between Events or lose a line to the rate.
        parts = {line.strip() for each in secrets if "\n" in each.strip() for line in each.split("\n")}
        self._parts = sorted((each for each in parts if len(each) >= _SHORTEST_PART_OF_A_SECRET), key=len, reverse=True)
        self._allowance, self._filled_at = float(BURST_BYTES), time.monotonic()
        self._last_lines: deque[bytes] = deque(maxlen=_LAST_LINES)
        self._left_out = 0

    def add(self, lines: Iterable[bytes | None]) -> bool:
        """None stands for an overlong line. Returns whether all were within the rate."""
        now = time.monotonic()
        self._allowance = min(self._allowance + (now - self._filled_at) * BYTES_A_SECOND, BURST_BYTES)
        self._filled_at = now
        kept, is_within_rate = [], True
        for given in lines:
            line = _OVERLONG.encode() if given is None or len(given) > MAX_LINE_BYTES else given
            if not line.strip():
                continue
            if is_within_rate and self._allowance > 0:
                self._allowance -= len(line) + _BYTES_FOR_A_LINE
                kept += [*self._note_of_gap(), line]
            else:
                is_within_rate = False
                self._left_out += 1
                self._last_lines.append(line)
        self._send(kept)
        return is_within_rate

    def send_last_lines(self) -> None:
        last_lines = list(self._last_lines)
        self._left_out -= len(last_lines)
        self._send([*self._note_of_gap(), *last_lines])

    def _note_of_gap(self) -> list[bytes]:
        left_out, self._left_out = self._left_out, 0
        self._last_lines.clear()
        note = f"[The runner left out {counted(left_out, 'line')}, because the server wrote too fast.]"
        return [note.encode()] if left_out else []

    def _send(self, lines: list[bytes]) -> None:
        if lines:
            text = b"\n".join(line.removesuffix(b"\r") for line in lines).decode(errors="replace")
            for part in self._parts:
                text = text.replace(part, "[hidden]")
            self._tell(Event("stderr", text))
