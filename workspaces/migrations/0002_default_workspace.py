from typing import Any

from django.db import migrations


def create_default_workspace(apps: Any, schema_editor: Any) -> None:
    apps.get_model("workspaces", "Workspace").objects.create(name="default")


class Migration(migrations.Migration):
    dependencies = [("workspaces", "0001_initial")]
    operations = [migrations.RunPython(create_default_workspace)]
