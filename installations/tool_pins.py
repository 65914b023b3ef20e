"""Pinning what a server shows, noticing when it changes, and approving the change."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from django.utils import timezone

from core import links
from core.changes import change, expire
from core.notices import notify
from core.refusal import Conflict
from core.text import quoted_line
from installations.log import changed
from installations.models import Installation, ToolPin
from installations.scopes import fresh_installation, installations
from installations.tool_rules import MAX_TOOLS, Offer
from workspaces.access import Action, require
from workspaces.models import User

# A server that puts the time in a description would otherwise fill the table.
MAX_WAITING_FOR_A_NAME = 5


@dataclass(frozen=True)
class ListedTool:
    pin: ToolPin
    # "approved", "changed" or "new".
    state: str
    # For a changed one, the definition that was approved last.
    approved: ToolPin | None


def listed_tools(installation: Installation) -> list[ListedTool]:
    """What the server offers now, and whatever waits for review."""
    pins = sorted(installation.tool_pins.all(), key=lambda pin: (pin.name, pin.approved_at or pin.seen_at))
    last_approved = {(pin.kind, pin.name): pin for pin in pins if pin.approved_at}
    listed = []
    for pin in pins:
        if not pin.approved_at:
            approved = last_approved.get((pin.kind, pin.name))
            listed.append(ListedTool(pin, "changed" if approved else "new", approved))
        elif pin.current and pin.kind == ToolPin.Kind.TOOL:
            listed.append(ListedTool(pin, "approved", None))
    return listed


@change()
def record_offers(installation_id: int, offers: Collection[Offer], *, complete: bool) -> None:
    """`complete` is the Hub's own whole listing. A list that passed the Gateway speaks only for the names in it."""
    installation = installations().filter(pk=installation_id).first()
    if installation is None or not (complete or installation.pinned_at):
        return
    by_hash = {offer.sha256: offer for offer in offers}
    if installation.pinned_at is None:
        _pin_first(installation, by_hash.values())
        return

    # With personal accounts, one member's whole list is still only a part.
    complete = complete and not installation.is_personal
    pins = list(installation.tool_pins.defer("definition").order_by("-seen_at"))
    names = {offer.name for offer in offers}
    flipped = [pin for pin in pins if (complete or pin.name in names) and pin.current != (pin.sha256 in by_hash)]
    for pin in flipped:
        pin.current = not pin.current
    ToolPin.objects.bulk_update(flipped, ["current"])

    waiting = [pin for pin in pins if not pin.approved_at]
    known = {pin.sha256 for pin in pins}
    fresh = [offer for offer in by_hash.values() if offer.sha256 not in known][:MAX_TOOLS]
    dropped = _no_longer_waiting(waiting, complete, room=MAX_TOOLS - len(fresh))
    ToolPin.objects.filter(pk__in=dropped).delete()
    ToolPin.objects.bulk_create(ToolPin(installation=installation, **vars(offer)) for offer in fresh)

    if news := {offer.name for offer in fresh} - {pin.name for pin in waiting}:
        changed(installation, f"found new or changed tools in {installation}: {_some(news)}")
        notify(f"{installation} has new or changed tools to review: {_some(news)}.", links.tools(installation.pk))
    elif flipped or fresh or dropped:
        expire(installation.cache_subject)


@change()
def approve_tools(installation: Installation, hashes: Mapping[str, str], *, actor: User) -> None:
    """Approves exactly the definitions given, as `{sha256: name}`, or none of them."""
    installation = fresh_installation(installation)
    require(actor, Action.APPROVE_TOOLS, installation.workspace_id)
    pins = installation.tool_pins.filter(sha256__in=list(hashes))
    found = dict(pins.values_list("sha256", "name"))
    if stale := [quoted_line(name) for sha256, name in hashes.items() if found.get(sha256) != name]:
        raise Conflict(*(f"{installation} no longer offers {name} as you saw it: look again." for name in stale))
    if names := set(pins.filter(approved_at=None).values_list("name", flat=True)):
        pins.filter(approved_at=None).update(approved_at=timezone.now())
        changed(installation, f"approved tools of {installation}: {_some(names)}", actor=actor)


def _pin_first(installation: Installation, offers: Collection[Offer]) -> None:
    installation.pinned_at = now = timezone.now()
    installation.save(update_fields=["pinned_at"])
    ToolPin.objects.bulk_create(ToolPin(installation=installation, approved_at=now, **vars(each)) for each in offers)
    names = {offer.name for offer in offers if offer.kind == ToolPin.Kind.TOOL}
    changed(installation, f"pinned the tools of {installation}: {_some(names) or 'it has none'}")


def _no_longer_waiting(newest_first: list[ToolPin], complete: bool, room: int) -> list[int]:
    kept: dict[str, int] = {}
    dropped = []
    for pin in newest_first:
        kept[pin.name] = kept.get(pin.name, 0) + 1
        if (not pin.current and (complete or kept[pin.name] >= MAX_WAITING_FOR_A_NAME)) or (room := room - 1) < 0:
            dropped.append(pin.pk)
    return dropped


def _some(names: Iterable[str], most: int = 10) -> str:
    ordered = sorted(names)
    rest = f" and {len(ordered) - most} more" if len(ordered) > most else ""
    return ", ".join(quoted_line(name, 64) for name in ordered[:most]) + rest
