"""Applies a destructive action only if what it would destroy is still what its preview showed."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.utils.crypto import salted_hmac

from core.changes import change
from formats.refusal import Conflict
from formats.text import counted

MAX_LINES = 50


@dataclass(frozen=True)
class Loss:
    """One line of a preview of what an action destroys."""

    words: str
    # What the line stands for, such as its rows' ids and when their values were set. It is never shown, and tells
    # apart two lists with the same words. Lists in it must be in a fixed order.
    identity: object

    def __str__(self) -> str:
        return self.words


ListLosses = Callable[[], Iterable[Loss]]


class Unconfirmed(Conflict):
    """What the action would destroy differs from what was confirmed. Pages catch this, and show the current list."""

    code = "stale"

    def __init__(self, losses: list[Loss]) -> None:
        super().__init__("Nothing was done: what this would destroy is no longer what you were shown.")
        self.losses = losses


def counted_loss(words: str, noun: str, rows: Iterable[object]) -> list[Loss]:
    """One line that counts the rows, or no line if there are none. `{}` in the words becomes "3 Sessions".

    Each row is an id, or a tuple from `values_list`.
    """
    identities = sorted(map(str, rows))
    return [Loss(words.replace("{}", counted(len(identities), noun), 1), identities)] if identities else []


def shortened(losses: list[Loss], noun: str) -> list[Loss]:
    """The first MAX_LINES, and one line such as "3 more Installations" that stands for the rest."""
    rest = losses[MAX_LINES:]
    return [*losses[:MAX_LINES], Loss(counted(len(rest), noun), fingerprint(rest))] if rest else losses


def fingerprint_of(state: object) -> str:
    """A hash of any JSON-like state. It is keyed, so that it gives away nothing of that state."""
    text = json.dumps(state, sort_keys=True, default=str)
    return salted_hmac("hub.fingerprint", text, algorithm="sha256").hexdigest()


def fingerprint(losses: Iterable[Loss]) -> str:
    return fingerprint_of(sorted(fingerprint_of([loss.words, loss.identity]) for loss in losses))


def require_confirmed(list_losses: ListLosses, shown: str | None) -> None:
    """Refuses a stale fingerprint. Call it inside the change. None, which only the API passes, skips the check."""
    if shown is not None and fingerprint(losses := list(list_losses())) != shown:
        raise Unconfirmed(losses)


@contextmanager
def confirmed(list_losses: ListLosses, shown: str | None) -> Iterator[None]:
    """A change that begins by checking the fingerprint, so that nothing can come between the check and the action."""
    with change():
        require_confirmed(list_losses, shown)
        yield
