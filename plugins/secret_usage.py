"""Works out which of a Workspace's secrets its plugins name, and how. workspaces.secrets decides what follows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from formats.manifests.header_templates import variables_in
from formats.plugins.contents import Contents
from formats.plugins.mcp_servers.remote_names import variables_in_any_form
from plugins.hosting.agent_secrets import hosted_away
from plugins.models import Plugin, PluginVersion
from policy.models import Tier
from policy.release_rules.patterns import first_match, workspace_secret
from workspaces.models import Workspace
from workspaces.secrets.agent_environment import MountLimits
from workspaces.secrets.masking import HeadersBySecret


def named_by_remote_servers(workspace: Workspace) -> set[str]:
    """Also by the servers of versions that wait, or that were declined or refused."""
    return {name for plugin in _plugins_of(workspace) for name in plugin.remote_names.certain}


def sent_by_the_gateway(workspace: Workspace) -> set[str]:
    """The variables in the headers of the remote servers that are in use."""
    return {name for each in _plugins_of(workspace) if each.current for name in each.current.contents.remote_variables}


def plugins_by_variable(workspace: Workspace) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for plugin in _plugins_of(workspace):
        contents = plugin.current.contents if plugin.current else Contents(name=plugin.name)
        named = contents.variables.keys() - hosted_away([plugin], [(contents, plugin.replace)])
        for name in {*named, *plugin.remote_names.certain}:
            found.setdefault(name, []).append(plugin.name)
    return found


def headers_in_use(workspace_ids: Collection[int]) -> HeadersBySecret:
    plugins = Plugin.objects.filter(workspace__in=workspace_ids).select_related("current")
    return headers_of((plugin.workspace_id, plugin.current) for plugin in plugins)


def headers_of(versions: Iterable[tuple[int, PluginVersion | None]]) -> HeadersBySecret:
    """Each version comes with the id of its Workspace."""
    headers = defaultdict(list)
    for workspace_id, version in versions:
        for server in version.contents.remote_servers if version else ():
            for header, template in server.headers.items():
                for name in variables_in([template]):
                    headers[workspace_id, name].append(header)
    return headers


def mount_limits(workspace: Workspace, pinned: Sequence[PluginVersion] = ()) -> MountLimits:
    """`pinned` are a Session's plugin versions, which may be older than those in use."""
    plugins, release = _plugins_of(workspace), Tier.objects.get(pk=Tier.LOCAL).release
    remote_names = [(each.remote_names, _why_unsure(each)) for each in plugins]
    remote_names += [
        (each.remote_names, f"this Session has a version of the plugin {each.contents.name} not read in full")
        for each in pinned
    ]
    in_use = [*(each.current for each in plugins if each.current), *pinned]
    references = {name: workspace_secret(workspace.name, name) for name in workspace.secret_mounts}
    return MountLimits(
        remote_names=remote_names,
        local_names=_local_names(each.contents for each in in_use if each.remote_names.is_complete),
        release_problems={
            name: "" if first_match(release, reference) else f"the local tier has no release rule for {reference}"
            for name, reference in references.items()
        },
    )


def _plugins_of(workspace: Workspace) -> list[Plugin]:
    return list(Plugin.objects.filter(workspace=workspace).select_related("current", "waiting"))


def _why_unsure(plugin: Plugin) -> str:
    if plugin.state == Plugin.State.READING:
        return f"the plugin {plugin} is still being read"
    if plugin.read_problems:
        return f"the plugin {plugin} can't be read"
    return f"the plugin {plugin} has not been read in full"


def _local_names(plugins: Iterable[Contents]) -> set[str]:
    """The variables of the plugins' local servers, hooks and programs."""
    names: set[str] = set()
    for contents in plugins:
        words = [text for each in contents.local_servers for text in (each.command, *each.args, *each.env.values())]
        names.update(*map(variables_in_any_form, [*words, *contents.hooks, *contents.programs]))
    return names
