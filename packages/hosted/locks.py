"""Stores the locks of hosted servers, and deletes those that no Revision or Draft names."""

from __future__ import annotations

from core.changes import change
from formats.hosted.locks import Lock
from formats.hosted.program import Program
from formats.hosted.tree_changes import TreeChange, tree_changes
from packages.models import Draft, Revision, StoredLock

_LOCK_HASH = "manifest__mcp__program__lock_sha256"


def lock_of(program: Program) -> Lock:
    return StoredLock.objects.get(pk=program.lock_sha256).lock


def changes_in_tree(old: Program, new: Program) -> list[TreeChange]:
    return [] if old.lock_sha256 == new.lock_sha256 else tree_changes(lock_of(old), lock_of(new))


def store_lock(lock: Lock) -> None:
    """One step of the change that makes a Draft name the lock. Outside it, the lock would count as unused."""
    StoredLock.objects.bulk_create([StoredLock(lock.sha256, lock.as_data())], ignore_conflicts=True)


def delete_unused_locks() -> None:
    # The first look takes no global lock, and most often finds nothing.
    if _unused():
        with change():
            StoredLock.objects.filter(pk__in=_unused()).delete()


def _unused() -> set[str]:
    unused = set(StoredLock.objects.values_list("pk", flat=True))
    for rows in (Draft.objects.all(), Revision.objects.all()):
        if unused:
            named = rows.filter(manifest__mcp__has_key="program").order_by().values_list(_LOCK_HASH, flat=True)
            unused -= set(named)
    return unused
