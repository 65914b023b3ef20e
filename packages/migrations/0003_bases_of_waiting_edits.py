from typing import Any

from django.db import migrations


def find_bases(apps: Any, schema_editor: Any) -> None:
    """An edit that is waiting began from the Revision that was current when it was made."""
    revisions = apps.get_model("packages", "Revision").objects
    for draft in apps.get_model("packages", "Draft").objects.filter(source_kind="hub").exclude(meant_for=""):
        draft.base = revisions.filter(server=draft.meant_for, made_at__lte=draft.created_at).order_by("number").last()
        if draft.base is None:
            draft.state, draft.problems = "refused", [f"{draft.meant_for} has been deleted."]
        draft.save()


class Migration(migrations.Migration):
    dependencies = [("packages", "0002_draft_base_and_stops")]

    operations = [migrations.RunPython(find_bases, migrations.RunPython.noop)]
