"""Sets or deletes a secret together with what that means for plugins' servers. The rules are in workspaces.secrets."""

from __future__ import annotations

from datetime import datetime

from core.changes import change, expire
from installations.deletion import grants
from installations.health.checks import refresh_health
from installations.scoping.visibility import installations
from plugins.secret_usage import headers_in_use, named_by_remote_servers
from workspaces.deletion.grants import take_away
from workspaces.models import Secret, User, Workspace
from workspaces.permissions import Action, require
from workspaces.secrets.mounts import set_mounted
from workspaces.secrets.values import destroy_secret, refuse_if_set_since, save_secret, secret_named


@change()
def set_secret(
    workspace: Workspace,
    name: str,
    value: str | None = None,
    *,
    mount: bool = False,
    masked: bool | None = None,
    seen_until: datetime | None = None,
    actor: User,
) -> Secret:
    """With `seen_until`, a value that someone set after that time is not replaced."""
    require(actor, Action.MANAGE_SECRETS, workspace.pk)
    if value and seen_until:
        refuse_if_set_since(workspace, name, seen_until)
    remote_names, headers = named_by_remote_servers(workspace), headers_in_use([workspace.pk])
    secret = save_secret(workspace, name, value, masked=masked, remote_names=remote_names, headers=headers, actor=actor)
    if mount:
        set_mounted(workspace, secret.name, mounted=True, actor=actor)
    _recheck_servers(secret)
    return secret


@change()
def delete_secret(workspace: Workspace, name: str, *, actor: User) -> None:
    """The release rules that name the secret go with it."""
    require(actor, Action.MANAGE_SECRETS, workspace.pk)
    secret = secret_named(workspace, name)
    take_away(grants.grants_naming_secret(workspace, name), actor=actor)
    destroy_secret(secret, actor=actor)
    _recheck_servers(secret)


def _recheck_servers(secret: Secret) -> None:
    of_plugins = list(installations().filter(server__workspace=secret.workspace_id))
    # All of them: a Session may be pinned to a Revision that names the secret, though the current one does not.
    if of_plugins:
        expire(*(each.cache_subject for each in of_plugins))
    refresh_health([each for each in of_plugins if secret.name in each.server.definition.variables], force_check=True)
