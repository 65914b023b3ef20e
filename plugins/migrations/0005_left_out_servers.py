"""Release 0.1.0 recorded a server that it left out of a plugin only as a sentence among the version's notes."""

import re

from django.apps.registry import Apps
from django.db import migrations

_NOTE = re.compile(r'The server "(?P<name>.*?)" was left out: (?P<why>.*)')


def list_left_out_servers(apps: Apps, _schema_editor: object) -> None:
    for version in apps.get_model("plugins", "PluginVersion").objects.only("stored_contents").iterator():
        matches = filter(None, map(_NOTE.fullmatch, version.stored_contents.get("notes", [])))
        version.stored_contents["left_out_servers"] = {found["name"]: found["why"] for found in matches}
        version.save(update_fields=["stored_contents"])


class Migration(migrations.Migration):
    dependencies = [("plugins", "0004_share_a_base_draft")]

    operations = [migrations.RunPython(list_left_out_servers, migrations.RunPython.noop)]
