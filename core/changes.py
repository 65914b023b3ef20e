"""Changes happen one at a time, and tell the Gateway which of its caches they outdate."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from django.db import connection, transaction

from core.models import ChangeCounter, Expiry

EVERYTHING = "*"

# The Gateway of this process listens here, so it need not wait for its next look at the table.
listeners: list[Callable[[str], None]] = []


@contextmanager
def change() -> Iterator[None]:
    """A transaction that no other change overlaps, on any node. Also a decorator: `@change()`.

    Rows that were read before it began may be stale inside it. Never wait for the network in one.
    """
    with transaction.atomic():
        _locked_counter()
        yield


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads in it see each change whole or not at all. It holds no change up, and is not for writing."""
    # Not `atomic`, which takes SQLite's write lock.
    begin = "BEGIN DEFERRED" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    with connection.cursor() as cursor:
        cursor.execute(begin)
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def expire(subject: str = EVERYTHING) -> None:
    counter = _locked_counter()
    counter.value += 1
    counter.save()
    Expiry.objects.create(number=counter.value, subject=subject)
    transaction.on_commit(lambda: _announce(subject))


def outdates(expired: set[str], subjects: Iterable[str]) -> bool:
    return EVERYTHING in expired or not expired.isdisjoint(subjects)


def latest_number() -> int:
    return ChangeCounter.objects.values_list("value", flat=True).first() or 0


def expired_since(number: int) -> tuple[int, set[str]]:
    """The newest number, and the subjects expired after the given one."""
    latest = latest_number()
    if latest == number:
        return latest, set()
    subjects = Expiry.objects.filter(number__gt=number, number__lte=latest).values_list("subject", flat=True)
    # Rows are missing after a long pause or a restore, and then anything may have changed.
    return latest, set(subjects) if len(subjects) == latest - number else {EVERYTHING}


def _locked_counter() -> ChangeCounter:
    return ChangeCounter.objects.select_for_update().get_or_create(pk=1)[0]


def _announce(subject: str) -> None:
    for listener in listeners:
        listener(subject)
