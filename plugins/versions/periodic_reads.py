"""Reads each plugin's repo now and then, to find newer versions."""

from __future__ import annotations

from datetime import timedelta

from core.changes import change
from core.jobs import enqueue
from plugins.models import Plugin
from plugins.versions.missing_names import lacks_names
from plugins.versions.read_requests import ask_for_read, can_change
from plugins.versions.reading import read_version

LOOK_EVERY = timedelta(minutes=15)


def queue_all_looks() -> None:
    due = [plugin.pk for plugin in Plugin.objects.all() if can_change(plugin) or lacks_names(plugin)]
    for position, plugin_id in enumerate(due):
        # Spread over the interval, for the sake of the git hosts and of people waiting for a worker.
        enqueue("plugins.look_for_upgrade", plugin_id=plugin_id, delay=LOOK_EVERY * position / len(due))


def read_again(plugin_id: int) -> None:
    with change():
        if plugin := Plugin.objects.filter(pk=plugin_id).first():
            ask_for_read(plugin)
    # Also takes over from a read whose job failed for good.
    read_version(plugin_id)
