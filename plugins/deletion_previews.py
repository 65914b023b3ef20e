"""Lists what is destroyed with a plugin, a replaced server, a secret or a git credential."""

from __future__ import annotations

from collections.abc import Collection

from core.confirmations import Loss, counted_loss
from installations import grants
from installations.deletion_previews import of_installations
from installations.models import Installation
from packages.models import Server
from plugins.models import GitCredential, GitGrant, Plugin
from plugins.secret_usage import plugins_by_variable
from plugins.servers import server_ids
from plugins.versions.transitions import restrictions_of
from plugins.workspace_plugins import plugin_named
from workspaces.models import Workspace
from workspaces.secrets.values import secret_named

AFTER_PLUGIN = (
    "Running Sessions lose its remote servers at once, and the rest of it when their agent next starts. "
    "The Workspace keeps its secrets."
)


def of_plugin(plugin: Plugin) -> list[Loss]:
    plugin = plugin_named(plugin.workspace, plugin.name)
    itself = Loss(f"The plugin {plugin} in {plugin.workspace}", [plugin.pk, plugin.clone_url, plugin.ref])
    replacements = [Loss(f"The replacement of {name} by {to}", name) for name, to in sorted(plugin.replace.items())]
    of_servers = of_replacing(plugin, server_ids(plugin, plugin.current))
    rules = grants.of_plugin(plugin.workspace, plugin.name)
    listed = set(map(str, of_servers))
    return [itself, *of_servers, *replacements, *(rule for rule in rules if str(rule) not in listed)]


def of_replacing(plugin: Plugin, names: Collection[str]) -> list[Loss]:
    plugin = plugin_named(plugin.workspace, plugin.name)
    ids = [server_id for name, server_id in server_ids(plugin, plugin.current).items() if name in names]
    going = Installation.objects.filter(server__in=ids)
    restrictions = [
        Loss(f"Of {each}: {'; '.join(found)}", each.pk) for each in going if (found := restrictions_of(each))
    ]
    rules = [grant for server in Server.objects.filter(pk__in=ids) for grant in grants.of_server(server)]
    return [*of_installations(going), *restrictions, *rules]


def of_secret(workspace: Workspace, name: str) -> list[Loss]:
    secret = secret_named(workspace, name)
    losses = [Loss(f"The value of {secret} in {workspace}", [secret.pk, secret.set_at])]
    if name in Workspace.objects.get(pk=workspace.pk).secret_mounts:
        losses.append(Loss("Its mount in agents' environments", None))
    users = plugins_by_variable(workspace).get(name, [])
    losses += [Loss(f"Its use by the plugin {each}, which goes without until it is set again", each) for each in users]
    return [*losses, *grants.of_secret(workspace, name)]


def of_git_credential(credential: GitCredential) -> list[Loss]:
    stored = GitCredential.objects.filter(pk=credential.pk)
    rights = GitGrant.objects.filter(credential=credential.pk).values_list("workspace", "session_repos")
    return [
        *(Loss(f"The secret of {each}", [each.pk, each.set_at]) for each in stored),
        *counted_loss("The right of {} to use it", "Workspace", rights),
    ]
