"""Release 0.1.0 kept neither the variables of the servers that it left out, nor which values agents had been given."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.apps.registry import Apps
from django.db import migrations

from formats.manifests.header_templates import variables_in


def ask_for_names(apps: Apps, _schema_editor: object) -> None:
    plugins = apps.get_model("plugins", "Plugin").objects
    plugins.update(stored_remote_names=None)
    job = apps.get_model("core", "Job")
    job.objects.bulk_create(job(name="plugins.read_names", arguments={"plugin_id": each.pk}) for each in plugins.all())


def note_given_values(apps: Apps, _schema_editor: object) -> None:
    """Agents had a value if a Session ran while it was set, mounted, and not yet named by a remote server."""
    for secret in apps.get_model("workspaces", "Secret").objects.select_related("workspace"):
        log = apps.get_model("changelog", "Entry").objects.filter(workspace_id=secret.workspace_id)
        sessions = apps.get_model("agent_sessions", "Session").objects.filter(workspace=secret.workspace_id)
        named_at = _first_named_at(apps, secret) if secret.is_withheld else None
        if secret.is_withheld and named_at is None:
            continue
        for mounted_at, unmounted_at in _mounted_periods(log, secret):
            start, end = max(mounted_at, secret.set_at), min(filter(None, [unmounted_at, named_at]), default=None)
            running = sessions.filter(last_seen_at__gte=start)
            # The log still names Sessions that have been deleted.
            started = log.filter(text__startswith="started ", text__contains=" the Session ", at__gte=start)
            if end:
                running, started = running.filter(started_at__lt=end), started.filter(at__lt=end)
            if (end is None or start < end) and (running.exists() or started.exists()):
                secret.was_given = True
                secret.save(update_fields=["was_given"])


def _mounted_periods(log: Any, secret: Any) -> Iterator[tuple[datetime, datetime | None]]:
    since = None
    for entry in log.filter(text__regex="^(un)?mounted ", text__contains=secret.name).order_by("id"):
        verb, _, names = entry.text.partition(" ")
        if secret.name in names.split(", "):
            if since and verb == "unmounted":
                yield since, entry.at
            since = entry.at if verb == "mounted" else None
    if secret.name in secret.workspace.secret_mounts:
        yield since or secret.set_at, None


def _first_named_at(apps: Apps, secret: Any) -> Any:
    revisions = apps.get_model("packages", "Revision").objects.filter(server__workspace=secret.workspace_id)
    for revision in revisions.order_by("made_at"):
        if secret.name in variables_in(revision.manifest["mcp"].get("headers", {}).values()):
            return revision.made_at
    return None


class Migration(migrations.Migration):
    dependencies = [
        ("agent_sessions", "0001_initial"),
        ("changelog", "0001_initial"),
        ("core", "0001_initial"),
        ("packages", "0001_initial"),
        ("plugins", "0002_remote_names_and_server_ids"),
        ("workspaces", "0003_values_that_agents_have_had"),
    ]

    operations = [
        migrations.RunPython(ask_for_names, migrations.RunPython.noop),
        migrations.RunPython(note_given_values, migrations.RunPython.noop),
    ]
