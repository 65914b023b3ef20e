"""Carries a hosted server's values over to its new place, when an edit only takes hosts away."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace

from core import vault
from formats.manifests.definition import Definition, Slot
from installations.credentials.values import open_value, vault_place
from installations.models import Value
from packages.models import Server


def moved_slots(old: Definition, new: Definition) -> dict[Slot, Slot]:
    """The new slot for each old one whose value follows. A value that may go to some hosts may go to fewer."""
    was, now = old.program, new.program
    if not (was and now and was.is_same_package(now) and set(now.hosts) < set(was.hosts)):
        return {}
    return {slot: moved for slot in old.slots if (moved := replace(slot, origin=new.place)) in new.slots}


def kept_slots(old: Definition, new: Definition) -> set[Slot]:
    """The old slots whose values outlast the change."""
    return (old.slots.keys() & new.slots.keys()) | moved_slots(old, new).keys()


def reseal(server: Server, moved: Mapping[Slot, Slot]) -> None:
    """One step of a change. A value that could not be opened before can't be afterwards either."""
    for old, new in moved.items():
        values = list(Value.objects.filter(installation__server=server, **asdict(old)))
        for value in values:
            value.origin = new.origin
            place = vault_place(value.installation_id, new, value.member_id)
            with suppress(vault.Unopenable):
                value.sealed = vault.seal(open_value(value, old), place)
        Value.objects.bulk_update(values, ["origin", "sealed"], batch_size=200)
