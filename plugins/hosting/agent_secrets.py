"""Decides which of a hosted server's former variables leave agents' environments, and which something still needs."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from formats.plugins.contents import Contents
from formats.plugins.mcp_servers.hosting import texts_of
from formats.plugins.mcp_servers.remote_names import variables_in_any_form
from plugins.models import Plugin
from workspaces.secrets.agent_environment import SHELL_BASICS

# A plugin's contents, and the names of its servers that are not started.
Running = tuple[Contents, Collection[str]]


def local_users(plugins: Iterable[Running]) -> dict[str, str]:
    """By variable, in words, one of the things on the member's machine that reads it."""
    users: dict[str, str] = {}
    for contents, replaced in plugins:
        of_plugin = f"of the plugin {contents.name}"
        named = [name for text in (*contents.hooks, *contents.programs) for name in variables_in_any_form(text)]
        users |= dict.fromkeys(named, f"a hook or program {of_plugin}")
        users |= {each.variable: f"a hook or skill {of_plugin}" for each in contents.options if each.is_read_locally}
        for server in contents.local_servers:
            if server.name not in replaced:
                named = [name for text in texts_of(server) for name in variables_in_any_form(text)]
                users |= dict.fromkeys(named, f"the local server {server.name} {of_plugin}")
    return users


def users_in_workspace(plugin: Plugin, *, without: Collection[str] = ()) -> dict[str, str]:
    """`local_users` for new Sessions, were the plugin's servers in `without` not started either."""
    others = Plugin.objects.filter(workspace=plugin.workspace_id).exclude(pk=plugin.pk).select_related("current")
    running: list[Running] = [(each.current.contents, each.replace) for each in others if each.current]
    return local_users([*running, (plugin.contents, {*plugin.replace, *without})])


def why_agents_keep(plugin: Plugin) -> dict[str, str]:
    """By variable of the plugin's hosted servers, a sentence if agents can read it in spite of the hosting."""
    hostings = plugin.hostings
    users, found = users_in_workspace(plugin, without=hostings), {}
    for hosting in hostings.values():
        for name in hosting.variables:
            if name in users:
                found[name] = f"Agents can still read {name}, because {users[name]} needs it."
            elif hosting.is_in_place and name in plugin.workspace.secret_mounts:
                found[name] = f"Agents can still read {name}, because it is mounted. No plugin needs it any more."
    return found


def hosted_away(plugins: Iterable[Plugin], running: Iterable[Running]) -> set[str]:
    """The variables that a Session's agent must not get from the member's shell, now that their servers are hosted."""
    hostings = (hosting for each in plugins for hosting in each.hostings.values() if hosting.is_in_place)
    names = {name for hosting in hostings for name in hosting.variables} - SHELL_BASICS
    return names and names - local_users(running).keys()
