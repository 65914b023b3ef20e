"""What the pins say of each tool that an account may call. A version that nobody approved can only count against it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from installations.models import ToolPin
from installations.tools.stored_lists import PinRow
from installations.tools.versions import TOOL
from policy.call_rules.arguments import folded
from policy.call_rules.facts import ToolFacts


@dataclass(frozen=True, slots=True)
class PinnedFacts:
    pinned: frozenset[str]
    read_only: frozenset[str]
    not_destructive: frozenset[str]
    # By name, the approved versions that count. Only for an Installation that has rules.
    hashes: Mapping[str, tuple[str, ...]]
    # By name, the text of those, once a call has needed it.
    definitions: dict[str, tuple[str, ...]] = field(default_factory=dict, compare=False)

    def pinned_spelling(self, name: str) -> str:
        """The name whose schema applies: a lenient server runs `Push`, which has no pin, as `push`."""
        if name in self.hashes:
            return name
        wanted = folded(name)
        return next((each for each in self.hashes if folded(each) == wanted), name)

    def of(self, name: str) -> ToolFacts:
        return ToolFacts(name, name in self.pinned, name in self.read_only, name not in self.not_destructive)


def pinned_facts(
    approved: Iterable[PinRow], offered: Iterable[PinRow], names: frozenset[str], *, with_hashes: bool
) -> PinnedFacts:
    """A tool is read-only if every version that may be the one that runs says so."""
    counted, current = _by_name(approved), _by_name(offered)
    read_only, not_destructive = [], []
    for name, versions in counted.items():
        # An approved version from before the one on offer is history. A later one may be what Sessions are shown.
        if on_offer := [pin.pk for pin in current[name] if pin in versions]:
            versions[:] = [pin for pin in versions if pin.pk >= min(on_offer)]
        if not any(pin.destructive for pin in versions + current[name]):
            not_destructive.append(name)
            if all(pin.read_only for pin in versions + current[name]):
                read_only.append(name)
    hashes = {name: tuple(pin.sha256 for pin in pins) for name, pins in counted.items()} if with_hashes else {}
    return PinnedFacts(names, frozenset(read_only), frozenset(not_destructive), hashes)


def pinned_definitions(installation_id: int, hashes: Collection[str]) -> tuple[str, ...]:
    pins = ToolPin.objects.filter(installation=installation_id, sha256__in=hashes)
    return tuple(pins.values_list("definition", flat=True))


def _by_name(pins: Iterable[PinRow]) -> dict[str, list[PinRow]]:
    found = defaultdict(list)
    for pin in pins:
        if pin.kind == TOOL:
            found[pin.name].append(pin)
    return found
