"""Gives each account the pins that its Installation had, and hashes them without the order of JSON Schema's sets."""

import hashlib
import json
from datetime import timedelta
from typing import Any

from django.db import migrations

from installations.tools.versions import canonical_json


def move_pins(apps: Any, schema_editor: Any) -> None:
    sighting = apps.get_model("installations", "Sighting")
    for installation in apps.get_model("installations", "Installation").objects.exclude(pinned_at=None):
        current = [pin for pin in _hashed_again(installation) if pin.current]
        is_personal = installation.accounts == "personal"
        members = list(installation.connections.values_list("member", flat=True)) if is_personal else []
        if not (is_personal and installation.server.current.manifest["auth"]["type"] == "oauth"):
            members = [None]
        # Nothing says who was shown which version, so each account keeps every block until its check, which is due.
        for member_id in members:
            account = installation.server_accounts.create(
                member_id=member_id,
                pinned_at=installation.pinned_at,
                checked_at=installation.pinned_at - timedelta(days=1),
            )
            sighting.objects.bulk_create(
                sighting(account=account, kind=pin.kind, name=pin.name, sha256=pin.sha256) for pin in current
            )


def _hashed_again(installation: Any) -> list[Any]:
    """Versions that differ only in order become one, which is approved if either was."""
    kept: dict[str, Any] = {}
    for pin in sorted(installation.tool_pins.all(), key=lambda pin: pin.approved_at is None):
        pin.definition = canonical_json(json.loads(pin.definition))
        pin.sha256 = hashlib.sha256(pin.definition.encode()).hexdigest()
        pin.state, pin.decided_at = "approved" if pin.approved_at else "waiting", pin.approved_at
        if (same := kept.setdefault(pin.sha256, pin)) is not pin:
            same.current = same.current or pin.current
            pin.delete()
    for pin in kept.values():
        pin.save()
    return list(kept.values())


class Migration(migrations.Migration):
    dependencies = [("installations", "0003_accounts_and_sightings")]

    operations = [migrations.RunPython(move_pins)]
