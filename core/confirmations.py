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
class DestroyedItem:
    """One line of a preview of what an action destroys."""

    words: str
    # What the line stands for, such as its rows' ids and when their values were set. It is never shown, and tells
    # apart two lists with the same words. Lists in it must be in a fixed order.
    identity: object

    def __str__(self) -> str:
        return self.words


DeletionPreview = Callable[[], Iterable[DestroyedItem]]


class Unconfirmed(Conflict):
    """What the action would destroy differs from what was confirmed. Pages catch this, and show the current list."""

    code = "stale"

    def __init__(self, destroyed: list[DestroyedItem]) -> None:
        super().__init__("Nothing was done: what this would destroy is no longer what you were shown.")
        self.destroyed = destroyed


def counted_item(words: str, noun: str, rows: Iterable[object]) -> list[DestroyedItem]:
    """One line that counts the rows, or no line if there are none. `{}` in the words becomes "3 Sessions".

    Each row is an id, or a tuple from `values_list`.
    """
    identities = sorted(map(str, rows))
    return [DestroyedItem(words.replace("{}", counted(len(identities), noun), 1), identities)] if identities else []


def shortened(destroyed: list[DestroyedItem], noun: str) -> list[DestroyedItem]:
    """The first MAX_LINES, and one line such as "3 more Installations" that stands for the rest."""
    rest = destroyed[MAX_LINES:]
    return [*destroyed[:MAX_LINES], DestroyedItem(counted(len(rest), noun), fingerprint(rest))] if rest else destroyed


def fingerprint_of(state: object) -> str:
    """A hash of any JSON-like state. It is keyed, so that it gives away nothing of that state."""
    text = json.dumps(state, sort_keys=True, default=str)
    return salted_hmac("hub.fingerprint", text, algorithm="sha256").hexdigest()


def fingerprint(destroyed: Iterable[DestroyedItem]) -> str:
    return fingerprint_of(sorted(fingerprint_of([item.words, item.identity]) for item in destroyed))


def require_confirmed(preview: DeletionPreview, shown: str | None) -> None:
    """Refuses a stale fingerprint. Call it inside the change. None, which only the API passes, skips the check."""
    if shown is not None and fingerprint(destroyed := list(preview())) != shown:
        raise Unconfirmed(destroyed)


@contextmanager
def confirmed(preview: DeletionPreview, shown: str | None) -> Iterator[None]:
    """A change that begins by checking the fingerprint, so that nothing can come between the check and the action."""
    with change():
        require_confirmed(preview, shown)
        yield
