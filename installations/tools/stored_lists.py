"""Reads the pins and sightings of any number of accounts in two queries, and finds each account's list in them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q, Value
from django.db.models.functions import Length

from installations.models import Account, Sighting, ToolPin

State = ToolPin.State


class PinRow(NamedTuple):
    pk: int
    kind: str
    name: str
    sha256: str
    read_only: bool
    destructive: bool
    state: str
    first_shown_to_id: int | None
    only_sessions: bool
    seen_at: datetime
    # Of its definition, in characters. Zero unless it was asked for.
    size: int


class SightingRow(NamedTuple):
    session_id: UUID | None
    kind: str
    name: str
    sha256: str
    is_current: bool
    is_approved: bool


class StoredLists:
    def __init__(self, installation_ids: Collection[int], account_ids: Collection[int], *, sizes: bool = False) -> None:
        sightings = Sighting.objects.filter(account__in=account_ids).order_by("pk")
        # Without the first lists of other accounts, of which an Installation may have thousands.
        counts = ~Q(state__in=[State.FIRST_LIST, State.WITHDRAWN]) | Q(sha256__in=sightings.values("sha256"))
        pins = ToolPin.objects.filter(counts, installation__in=installation_ids).order_by("pk")
        sized = pins.annotate(size=Length("definition") if sizes else Value(0))
        self._pins: dict[int, list[PinRow]] = defaultdict(list)
        self._sightings: dict[int, list[SightingRow]] = defaultdict(list)
        for installation_id, *pin in sized.values_list("installation", *PinRow._fields):
            self._pins[installation_id].append(PinRow(*pin))
        for account_id, *sighting in sightings.values_list("account", *SightingRow._fields):
            self._sightings[account_id].append(SightingRow(*sighting))

    def pins_for_all(self, installation_id: int) -> list[PinRow]:
        """Without the first lists, which count only for their own accounts."""
        return [pin for pin in self._pins[installation_id] if pin.state not in (State.FIRST_LIST, State.WITHDRAWN)]

    def with_hashes(self, installation_id: int, hashes: Collection[str]) -> list[PinRow]:
        return [pin for pin in self._pins[installation_id] if pin.sha256 in hashes]

    def sightings(self, account: Account | None) -> list[SightingRow]:
        return self._sightings[account.pk] if account else []

    def offered(self, account: Account, *, before: datetime | None = None) -> list[PinRow]:
        """The versions that the server offers this account, approved or not. Of one name, the likeliest is first.

        With `before`, they are those that it had offered until then, as far as the pins tell.
        """
        pins = {pin.sha256: pin for pin in self._pins[account.installation_id]}
        checked = [each for each in self._sightings[account.pk] if each.session_id is None]
        current = [pins[each.sha256] for each in checked if each.is_current and each.sha256 in pins]
        newest_first = list(reversed(pins.values()))
        own = [pin for pin in newest_first if pin.state == State.APPROVED and pin.first_shown_to_id == account.pk]
        if before:
            first_list = [pins[each.sha256] for each in checked if each.is_approved and each.sha256 in pins]
            return [pin for pin in current + own + first_list if pin.seen_at < before] or current
        # A server may show a tool only to some clients, and so never to a check.
        checked_names = {each.name for each in checked}
        return current + [pin for pin in own if pin.only_sessions and pin.name not in checked_names]
