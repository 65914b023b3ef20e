"""The sealed values of some Installations, by whose they are, and the Denial for a member who lacks their own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from formats.manifests.definition import Slot
from installations.models import Installation, Value
from policy.failures.denial import Code, Denial


class OwnValueNeeded(Denial):
    """A personal key is missing or can't be opened. Only its member can mend that, and it concerns nobody else."""

    def __init__(self, sentence: str, member_id: int | None) -> None:
        super().__init__(Code.NEEDS_VALUE, sentence)
        self.member_id = member_id


class StoredValues:
    def __init__(self, values: Iterable[Value]) -> None:
        # By Installation, then by member. None stands for the shared values.
        self._rows: dict[int, dict[int | None, dict[Slot, Value]]] = defaultdict(dict)
        for row in values:
            self._rows[row.installation_id].setdefault(row.member_id, {})[row.slot] = row

    def of(self, installation: Installation, member_id: int | None) -> Mapping[Slot, Value]:
        """The values that a member's calls use. With personal accounts, no shared value is ever among them."""
        if not installation.is_personal:
            return self._rows[installation.pk].get(None, {})
        return {} if member_id is None else self._rows[installation.pk].get(member_id, {})

    def holders(self, installation: Installation) -> list[int]:
        """The members who have entered a value, in the order of their values."""
        return [member_id for member_id in self._rows[installation.pk] if member_id is not None]

    def assume_moved(self, moved: Mapping[Slot, Slot]) -> None:
        """For the preview of an Upgrade: counts values as being in their new slots too."""
        for by_member in self._rows.values():
            for rows in by_member.values():
                rows.update({new: rows[old] for old, new in moved.items() if old in rows})
