from typing import Any

from django.db import migrations

MIB = 1024 * 1024


def create_tier(apps: Any, schema_editor: Any) -> None:
    limits = {"deadline_seconds": 900, "calls_per_minute": 6000, "max_reply_bytes": 64 * MIB}
    apps.get_model("policy", "Tier").objects.create(name="hosted", release=["*"], private_addresses=True, **limits)


class Migration(migrations.Migration):
    dependencies = [("policy", "0001_initial")]

    operations = [migrations.RunPython(create_tier, migrations.RunPython.noop)]
