"""Sends the Session's heartbeat, and repeats background tasks while the harness runs."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from hubctl.client.transport import send
from hubctl.errors import Failure, NotLoggedIn, Unreachable, describe_error
from hubctl.terminal.output import warn

EVERY_SECONDS = 60.0
HEARTBEAT_SECONDS = 20


class Heartbeat:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token, self._ended = url, token, False

    def check(self) -> None:
        """Sends the first heartbeat. A refused token is an error, and any other failure a warning."""
        try:
            self.send()
        except Failure as failure:
            if self._ended:
                raise
            warn(f"The Session's tools may be out of reach. {failure}")

    def send(self) -> None:
        if self._ended:
            return
        try:
            send("POST", self._url, self._token, seconds=HEARTBEAT_SECONDS)
        except NotLoggedIn:
            self._ended = True
            raise Failure("The Session has ended, so the Gateway refuses its token.") from None


@contextmanager
def repeat_in_background(tasks: Sequence[Callable[[], None]]) -> Iterator[None]:
    stop = threading.Event()
    problems: list[str] = []
    # In a terminal the harness has the screen, so a warning waits for it to finish.
    later = sys.stderr.isatty()

    def work() -> None:
        while not stop.wait(EVERY_SECONDS):
            for task in tasks:
                try:
                    task()
                except Unreachable:
                    # The next round tries again.
                    continue
                except (Failure, OSError) as error:
                    if not stop.is_set() and describe_error(error) not in problems:
                        problems.append(describe_error(error))
                        if not later:
                            warn(problems[-1])

    threading.Thread(target=work, daemon=True).start()
    try:
        yield
    finally:
        stop.set()
        for problem in problems if later else ():
            warn(problem)
