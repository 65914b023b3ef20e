"""Counts and pages a person's inbox. Counting takes one query for each kind, and only a page's items are loaded."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Count

from inbox import sources
from inbox.items import Item, Source
from workspaces.permissions import Permissions


@dataclass(frozen=True)
class Section:
    """The items of one kind that wait for the person, or those of that kind that the person waits for."""

    source: Source
    is_mine: bool
    size: int

    def load(self, start: int, stop: int) -> list[Item]:
        source = self.source
        rows = list(source.rows.filter(source.is_mine if self.is_mine else ~source.is_mine)[start:stop])
        return [
            Item(source.kind, row, self.is_mine, said) for row, said in zip(rows, source.describe(rows), strict=True)
        ]


class ItemList:
    """Sections end to end, for a Paginator: it has a length, and a slice loads its items."""

    def __init__(self, sections: Iterable[Section]) -> None:
        self.sections = [section for section in sections if section.size]

    def __len__(self) -> int:
        return sum(section.size for section in self.sections)

    def __getitem__(self, wanted: slice) -> list[Item]:
        start, stop, _ = wanted.indices(len(self))
        items = []
        for section in self.sections:
            if start < section.size and stop > 0:
                items += section.load(max(start, 0), min(stop, section.size))
            start, stop = start - section.size, stop - section.size
        return items


@dataclass(frozen=True)
class Inbox:
    for_me: ItemList
    for_others: ItemList

    @property
    def everything(self) -> ItemList:
        return ItemList([*self.for_me.sections, *self.for_others.sections])


def inbox_of(permissions: Permissions) -> Inbox:
    for_me, for_others = [], []
    for source in (find(permissions) for find in sources.IN_ORDER):
        counts = source.rows.aggregate(total=Count("pk"), mine=Count("pk", filter=source.is_mine))
        for_me.append(Section(source, True, counts["mine"]))
        for_others.append(Section(source, False, counts["total"] - counts["mine"]))
    return Inbox(ItemList(for_me), ItemList(for_others))
