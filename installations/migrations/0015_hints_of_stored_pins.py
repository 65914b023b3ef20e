import json

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def read_hints(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    pins = apps.get_model("installations", "ToolPin").objects
    read_only, not_destructive = [], []
    with_hints = pins.filter(kind="tool", definition__contains="Hint").values_list("pk", "definition")
    for pk, definition in with_hints.iterator(chunk_size=200):
        try:
            hints = json.loads(definition).get("annotations")
        except (ValueError, RecursionError):
            continue
        if isinstance(hints, dict) and hints.get("destructiveHint") is not True:
            if hints.get("readOnlyHint") is True:
                read_only.append(pk)
            elif hints.get("destructiveHint") is False:
                not_destructive.append(pk)
    for ids, is_read_only in ((read_only, True), (not_destructive, False)):
        for start in range(0, len(ids), 500):
            pins.filter(pk__in=ids[start : start + 500]).update(read_only=is_read_only, destructive=False)


class Migration(migrations.Migration):
    dependencies = [("installations", "0014_rules_and_users")]

    operations = [migrations.RunPython(read_hints, migrations.RunPython.noop)]
