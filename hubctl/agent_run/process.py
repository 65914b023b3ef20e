"""Runs the harness as if the shell had: with the terminal, the signals and its own exit code."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from types import FrameType
from typing import Any, Self

_KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT)
_FORWARDED_SIGNALS = (*_KEYBOARD_SIGNALS, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class Supervisor:
    """Forwards signals to the harness. Before the harness starts, a signal makes hubctl clean up and exit."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        # Signals that arrive while the harness is being started.
        self._pending_signals: list[int] | None = None
        self._handlers: dict[int, Any] = {}

    @property
    def harness_started(self) -> bool:
        return self._child is not None

    def __enter__(self) -> Self:
        # An ignored signal, as under nohup, stays ignored for the harness too.
        wanted = [number for number in _FORWARDED_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        self._handlers = {number: signal.signal(number, self._on_signal) for number in wanted}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def run(self, command: list[str], environment: dict[str, str]) -> int:
        self._pending_signals = []
        # The harness stays in hubctl's process group, so Ctrl-Z, resizing and job control work by themselves.
        self._child = subprocess.Popen(command, env=environment, close_fds=False)  # noqa: S603
        for number in self._pending_signals:
            self._child.send_signal(number)
        # This polls because a signal that lands on another thread would not wake wait(), and never be forwarded.
        while (code := self._child.poll()) is None:
            time.sleep(0.05)
        return code if code >= 0 else 128 - code

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._child:
            # A keyboard signal already reaches the whole group, and harnesses take a second Ctrl-C for "quit".
            if number not in _KEYBOARD_SIGNALS or not _is_in_foreground():
                self._child.send_signal(number)
        elif self._pending_signals is not None:
            self._pending_signals.append(number)
        else:
            raise SystemExit(128 + number)


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
