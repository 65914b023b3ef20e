from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def mark_as_shared(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """An Upgrade from OAuth to header secrets used to leave `accounts` at personal, though the values were shared."""
    personal = apps.get_model("installations", "Installation").objects.filter(accounts="personal")
    for pk, manifest in list(personal.values_list("pk", "server__current__manifest")):
        if manifest and manifest["auth"].get("headers"):
            personal.filter(pk=pk).update(accounts="shared")


class Migration(migrations.Migration):
    dependencies = [("installations", "0016_personal_keys")]

    operations = [migrations.RunPython(mark_as_shared, migrations.RunPython.noop)]
