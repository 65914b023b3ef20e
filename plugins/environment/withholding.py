"""The variables that a Workspace's remote servers name, and withholding their values from agents."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from django.db.models import Q, QuerySet

from core.changes import change
from core.outbound import default_egress
from formats.plugins.contents import RemoteNames
from formats.refusal import Refusal
from plugins.git.credentials import authorizer
from plugins.git.reader import ReadPlugin, read_plugin
from plugins.models import Plugin, PluginVersion, version_digest
from workspaces.models import Workspace
from workspaces.secrets.exposure import announce_exposed


def plugins_of(workspace: Workspace) -> list[Plugin]:
    return list(Plugin.objects.filter(workspace=workspace).select_related("current", "waiting"))


def named_by_remote_servers(plugins: Iterable[Plugin]) -> set[str]:
    return {name for plugin in plugins for name in plugin.remote_names.certain}


def withhold(workspace: Workspace, names: RemoteNames) -> None:
    """One step of a change. A value stays withheld until it is replaced, even once no server names it."""
    named = set(names.certain)
    newly = [secret for secret in workspace.secrets.filter(is_withheld=False).defer("sealed") if secret.name in named]
    workspace.secrets.filter(pk__in=[secret.pk for secret in newly]).update(is_withheld=True)
    announce_exposed(workspace, [secret.name for secret in newly if secret.was_given])


def lacks_names(plugin: Plugin) -> bool:
    return plugin.stored_remote_names is None or _versions_without_names(plugin).exists()


def read_missing_names(plugin_id: int) -> None:
    """Reads again the commits that release 0.1.0 read, since it kept nothing of the servers that it left out.

    What can't be fetched stays unknown, which holds new mounts back. The plugin's next read asks for this again.
    """
    plugin = Plugin.objects.filter(pk=plugin_id).select_related("workspace", "current").first()
    if plugin is None:
        return
    for version in _versions_without_names(plugin):
        # Its heads name the marketplace's repo and, if that is another, the repo of its files.
        url = next((url for url in version.heads if url != version.url), version.url)
        if url in version.heads and (read := _read_at(plugin, url, version.heads[url][1], version.commit)):
            with change():
                PluginVersion.objects.filter(pk=version.pk).update(stored_remote_names=read.remote_names.model_dump())
                withhold(plugin.workspace, read.remote_names)
    if plugin.stored_remote_names is None and (url := plugin.source.url) in plugin.heads:
        other_commit = next((commit for each, (_, commit) in plugin.heads.items() if each != url), "")
        if read := _read_at(plugin, url, plugin.heads[url][1], other_commit):
            _keep_last_read(plugin_id, read)


@change()
def _keep_last_read(plugin_id: int, read: ReadPlugin) -> None:
    plugin = Plugin.objects.filter(pk=plugin_id, stored_remote_names__isnull=True).first()
    if plugin is None:
        return
    plugin.stored_remote_names = read.remote_names.model_dump()
    digest = version_digest(read.sha256, read.contents)
    if plugin.current and plugin.current.digest != digest:
        plugin.note_unapproved(digest)
    plugin.save(update_fields=["stored_remote_names", "unapproved"])
    withhold(plugin.workspace, read.remote_names)


def _versions_without_names(plugin: Plugin) -> QuerySet[PluginVersion]:
    pinned = Q(session_pins__plugin=plugin, session_pins__session__ended_at=None)
    unknown = PluginVersion.objects.filter(stored_remote_names__isnull=True)
    return unknown.filter(Q(pk__in=[plugin.current_id, plugin.waiting_id]) | pinned).distinct()


def _read_at(plugin: Plugin, url: str, commit: str, other_commit: str) -> ReadPlugin | None:
    access = default_egress(), authorizer(plugin.workspace_id)
    with suppress(Refusal):
        return read_plugin(url, commit, plugin.name, *access, other_commit=other_commit)
    return None
