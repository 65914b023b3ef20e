"""The background jobs for plugins: reading their repos and Drafts, and tidying."""

from __future__ import annotations

from datetime import timedelta

from core.jobs import job
from formats.urls.origins import origin_of
from packages import draft_lifecycle
from plugins.drafts import read_plugin_draft
from plugins.hosting.changes import finish_hostings
from plugins.models import Plugin, PluginDraft
from plugins.versions import periodic_reads
from plugins.versions.missing_names import read_missing_names
from plugins.versions.reading import delete_unused_versions, read_version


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


@job("plugins.look_for_upgrades", every=periodic_reads.LOOK_EVERY)
def look_for_upgrades() -> None:
    periodic_reads.queue_all_looks()


@job("plugins.look_for_upgrade", waits_for=_git_host)
def look_for_upgrade(plugin_id: int) -> None:
    periodic_reads.read_again(plugin_id)


@job("plugins.finish_hostings")
def finish_hostings_of(workspace_id: int) -> None:
    finish_hostings(workspace_id)


@job("plugins.tidy", every=timedelta(minutes=10))
def tidy() -> None:
    draft_lifecycle.delete_expired(PluginDraft)
    delete_unused_versions()
