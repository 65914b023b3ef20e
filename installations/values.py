"""Header secrets' values: write-only, and sealed for the place that they were entered for."""

from __future__ import annotations

import string
from collections.abc import Mapping

from django.utils import timezone

from core import vault
from core.refusal import Conflict, Refusal
from core.text import quoted_line
from installations.log import changed
from installations.models import Installation, Value
from packages.definition import HeaderSecret, Slot
from policy.fields import plain_line
from workspaces.models import User

MAX_VALUE_LENGTH = 8000
# Web pages and editors add the invisible ones, in any order.
_AROUND_A_PASTE = string.whitespace + "\u00a0\u200b\u200c\u200d\u2060\ufeff"


def open_value(value: Value, slot: Slot) -> str:
    """The slot is the one about to be filled, not the row's own: an edited row then fails to open."""
    return vault.unseal(value.sealed, _place(value.installation_id, slot))


def store_values(
    installation: Installation, values: Mapping[str, str | None], shown_revision: int | None, actor: User
) -> None:
    """One step of saving an Installation. None clears a value.

    `shown_revision` is the number of the Revision whose form the values were typed into.
    """
    server = installation.server
    slots = {slot.key: (slot, secret) for slot, secret in server.definition.slots.items()}
    if unknown := [quoted_line(key, 64) for key in values if key not in slots]:
        known = f"its keys are {', '.join(slots)}" if slots else "it has none"
        raise Refusal(f"{server} has no header secret {unknown[0]}: {known}.", field="values")
    if shown_revision is not None:
        shown = server.revisions.filter(number=shown_revision).first()
        if shown is None or any(slots[key][0] not in shown.definition.slots for key in values):
            raise Conflict(f"{server} was upgraded while you typed, and the value would go elsewhere: look again.")

    for key, text in values.items():
        slot, secret = slots[key]
        if text is None:
            if installation.values.filter(key=key).delete()[0]:
                changed(installation, f"cleared {secret.title} of {installation}", actor=actor)
            continue
        sealed = vault.seal(_cleaned(text, secret), _place(installation.pk, slot))
        row = {"origin": slot.origin, "header": slot.header, "set_by": str(actor), "set_at": timezone.now()}
        _, is_first = installation.values.update_or_create(key=key, defaults=row | {"sealed": sealed})
        changed(installation, f"{'set' if is_first else 'replaced'} {secret.title} of {installation}", actor=actor)


def _cleaned(text: str, secret: HeaderSecret) -> str:
    field = f"values.{secret.key}"
    value = plain_line(text.strip(_AROUND_A_PASTE), field, what=secret.title, most=MAX_VALUE_LENGTH)
    if not value:
        raise Refusal(f"{secret.title} is empty.", field=field)
    scheme = secret.template.partition("{value}")[0]
    if scheme.endswith(" ") and value.lower().startswith(scheme.lower()):
        raise Refusal(f'Enter {secret.title} without "{scheme.strip()}": the Gateway adds that.', field=field)
    return value


def _place(installation_id: int, slot: Slot) -> tuple[str, ...]:
    return "value", str(installation_id), slot.origin, slot.key, slot.header
