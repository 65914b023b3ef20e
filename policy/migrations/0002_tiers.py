from typing import Any

from django.db import migrations

MIB = 1024 * 1024


def create_tiers(apps: Any, schema_editor: Any) -> None:
    tiers = apps.get_model("policy", "Tier").objects
    trusted = {"private_addresses": True, "deadline_seconds": 3600, "calls_per_minute": 12_000}
    for name in ("local", "first-party"):
        tiers.create(name=name, release=["*"], max_reply_bytes=1024 * MIB, **trusted)
    tiers.create(
        name="third-party", release=["*"], deadline_seconds=900, calls_per_minute=6000, max_reply_bytes=256 * MIB
    )


class Migration(migrations.Migration):
    dependencies = [("policy", "0001_initial")]
    operations = [migrations.RunPython(create_tiers)]
