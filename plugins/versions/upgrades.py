"""Previews, confirms or declines a plugin's waiting version, and puts a version in use."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property

from core.changes import change
from formats.plugins.bundles import packing
from formats.refusal import Conflict, NotFound
from formats.urls.origins import origin_of
from installations.upgrades.clearings import Clearing
from installations.upgrades.stopped_installations import Stoppage, stoppage_digests, stoppages
from packages.differences import Change, version_changes
from packages.draft_lifecycle import StalePreview
from plugins.log import log_plugin_change
from plugins.models import Bundle, Plugin, PluginVersion
from plugins.secret_usage import headers_of
from plugins.servers import sync_plugin_servers
from plugins.versions.differences import content_changes, version_warnings
from plugins.versions.transitions import Transition, transition_to
from plugins.workspace_plugins import plugin_named, plugins
from workspaces.models import User
from workspaces.permissions import Action, require
from workspaces.secrets.exposure import withhold
from workspaces.secrets.masking import keep_masked


@dataclass(frozen=True)
class PluginPreview:
    plugin: Plugin
    old: PluginVersion
    new: PluginVersion
    transition: Transition

    @property
    def clears(self) -> list[Clearing]:
        return self.transition.clears

    @property
    def fingerprint(self) -> str:
        cleared = [(each.installation.pk, each.titles, each.identities) for each in self.clears]
        shown = (
            self.old.pk,
            self.new.pk,
            cleared,
            stoppage_digests(self.stops),
            self.transition.lifted_restrictions,
            self.transition.renames,
        )
        return hashlib.sha256(repr(shown).encode()).hexdigest()

    @cached_property
    def stops(self) -> list[Stoppage]:
        return [stop for server, definition in self.transition.upgraded for stop in stoppages(server, definition)]

    @cached_property
    def changes(self) -> list[Change]:
        moved = [Change("url", "Repo", self.old.url, self.new.url)] if self.old.url != self.new.url else []
        in_contents = content_changes(self.old.contents, self.new.contents, self.transition.renames)
        return version_changes(self.old, self.new) + moved + in_contents

    @cached_property
    def files(self) -> list[packing.FileChange]:
        return packing.differences(
            *(bytes(Bundle.objects.get(pk=each.sha256).content) for each in (self.old, self.new))
        )

    @property
    def warnings(self) -> list[str]:
        return [] if self.new.is_same_as(self.old) else version_warnings(self.old.contents, self.new.contents)

    @property
    def all_warnings(self) -> list[str]:
        return self.warnings + self.transition.lifted_restrictions

    @property
    def moves(self) -> list[tuple[str, str, str]]:
        """Each remote server that changes origin, with the old one and the new."""
        old, new = (
            {each.name: origin_of(each.url) for each in v.contents.remote_servers} for v in (self.old, self.new)
        )
        old = {self.transition.renames.get(name, name): origin for name, origin in old.items()}
        return [(name, origin, new[name]) for name, origin in old.items() if new.get(name, origin) != origin]

    @property
    def newly_needed(self) -> list[str]:
        return sorted(self.new.contents.variables.keys() - self.old.contents.variables.keys())


def preview_upgrade(plugin: Plugin) -> PluginPreview:
    if plugin.waiting is None or plugin.current is None:
        raise NotFound(f"No Upgrade of the plugin {plugin} is waiting.")
    return PluginPreview(plugin, plugin.current, plugin.waiting, transition_to(plugin, plugin.waiting))


@change()
def confirm_upgrade(plugin: Plugin, fingerprint: str, *, actor: User) -> Plugin:
    shown = _require_same_preview(plugin, fingerprint, actor)
    refuse_marketplace_clash(shown.plugin, shown.new)
    put_in_use(shown.plugin, shown.new, actor, shown.transition)
    return shown.plugin


@change()
def decline_upgrade(plugin: Plugin, fingerprint: str, *, actor: User) -> None:
    """The version comes up again when the repo next moves, or is checked."""
    shown = _require_same_preview(plugin, fingerprint, actor)
    shown.plugin.waiting = None
    shown.plugin.save()
    log_plugin_change(plugin, f"declined {shown.new.pin} of the plugin {plugin}", actor)


def put_in_use(
    plugin: Plugin, version: PluginVersion | None, actor: object, transition: Transition | None = None
) -> None:
    """One step of a change. None takes the plugin out of use. Pass `transition` if this change has worked it out."""
    old = plugin.current
    if version is None:
        log_plugin_change(plugin, f"took the plugin {plugin} out of use", actor)
    else:
        transition = transition or transition_to(plugin, version)
        version.server_ids, plugin.replace = transition.server_ids, transition.replace
        version.save(update_fields=["server_ids"])
        plugin.unapproved = [digest for digest in plugin.unapproved if digest != version.digest]
        text = f"upgraded the plugin {plugin} from {old.pin} to" if old else f"pinned the plugin {plugin} at"
        renames = ", ".join(f"{before} to {after}" for before, after in transition.renames.items())
        log_plugin_change(
            plugin, f"{text} {version.pin}" + (renames and f", which renames its server {renames}"), actor
        )
        for sentence in transition.lifted_restrictions:
            log_plugin_change(plugin, f"accepted this of the plugin {plugin}: {sentence}", actor)
        withhold(plugin.workspace, version.remote_names.certain)
    # The old version counts too: dropping a header must not unmask what was sent in it.
    headers = headers_of((plugin.workspace_id, each) for each in (old, version))
    keep_masked(plugin.workspace.secrets.filter(name__in=[name for _, name in headers]), headers)
    plugin.current, plugin.waiting = version, None
    plugin.save()
    sync_plugin_servers(plugin, actor)


def marketplace_rivals(plugin: Plugin, version: PluginVersion) -> list[Plugin]:
    """The Workspace's plugins from another repo whose marketplace has the same name."""
    if not version.marketplace:
        return []
    named = plugins().filter(workspace=plugin.workspace_id, current__marketplace=version.marketplace)
    return [each for each in named if each.source.url != plugin.source.url]


def refuse_marketplace_clash(plugin: Plugin, version: PluginVersion) -> None:
    if rivals := marketplace_rivals(plugin, version):
        raise Conflict(
            f"plugins[{plugin.position}]: {rivals[0].source.url} also calls its marketplace {version.marketplace}, "
            "and two repos in one Workspace can't use the same name."
        )


def _require_same_preview(plugin: Plugin, fingerprint: str, actor: User) -> PluginPreview:
    require(actor, Action.MANAGE_PLUGINS, plugin.workspace_id)
    now = preview_upgrade(plugin_named(plugin.workspace, plugin.name))
    if now.fingerprint != fingerprint:
        raise StalePreview("The plugin, or what this would clear, is not as you were shown: look at the new preview.")
    return now
