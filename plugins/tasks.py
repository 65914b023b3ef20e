from __future__ import annotations

from datetime import timedelta

from core.changes import change
from core.jobs import enqueue, job
from formats.urls.origins import origin_of
from packages import draft_lifecycle
from plugins.drafts import read_plugin_draft
from plugins.models import Plugin, PluginDraft
from plugins.versions.missing_names import lacks_names, read_missing_names
from plugins.versions.read_requests import ask_for_read, can_change
from plugins.versions.reading import delete_unused_versions, read_version

LOOK_EVERY = timedelta(minutes=15)


def _git_host(plugin_id: int) -> str | None:
    plugin = Plugin.objects.filter(pk=plugin_id).only("clone_url", "ref").first()
    return origin_of(plugin.source.url) if plugin else None


def _draft_git_host(draft_id: str) -> str | None:
    clone_url = PluginDraft.objects.filter(pk=draft_id).values_list("clone_url", flat=True).first()
    return origin_of(clone_url) if clone_url else None


@job("plugins.read", waits_for=_git_host)
def read(plugin_id: int) -> None:
    read_version(plugin_id)


@job("plugins.read_names", waits_for=_git_host)
def read_names(plugin_id: int) -> None:
    read_missing_names(plugin_id)


@job("plugins.read_draft", waits_for=_draft_git_host)
def read_draft(draft_id: str) -> None:
    read_plugin_draft(draft_id)


@job("plugins.look_for_upgrades", every=LOOK_EVERY)
def look_for_upgrades() -> None:
    due = [plugin.pk for plugin in Plugin.objects.all() if can_change(plugin) or lacks_names(plugin)]
    for position, plugin_id in enumerate(due):
        # Spread over the interval, for the sake of the git hosts and of people waiting for a worker.
        enqueue("plugins.look_for_upgrade", plugin_id=plugin_id, delay=LOOK_EVERY * position / len(due))


@job("plugins.look_for_upgrade", waits_for=_git_host)
def look_for_upgrade(plugin_id: int) -> None:
    with change():
        if plugin := Plugin.objects.filter(pk=plugin_id).first():
            ask_for_read(plugin)
    # Also takes over from a read whose job failed for good.
    read_version(plugin_id)


@job("plugins.tidy", every=timedelta(minutes=10))
def tidy() -> None:
    draft_lifecycle.delete_expired(PluginDraft)
    delete_unused_versions()
