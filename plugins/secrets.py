"""Setting and mounting a Workspace's secrets. Each value is the Gateway's or the agents', never both."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress

from django.utils import timezone

from changelog.log import record
from core.changes import change, expire
from core.refusal import NotFound, Refusal
from core.text import quoted_line
from core.vault import Unopenable
from installations.checks import reconsider
from installations.scopes import installations
from plugins.contents import RESERVED_VARIABLES, Contents
from plugins.models import Plugin
from workspaces.access import Action, require
from workspaces.models import Secret, User, Workspace
from workspaces.secrets import open_secret, seal_secret

MAX_SECRETS = 500
# Linux lets one variable be four times this.
MAX_VALUE_BYTES = 32 * 1024
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")


@change()
def set_secret(workspace: Workspace, name: str, value: str, *, mount: bool = False, actor: User) -> Secret:
    require(actor, Action.MANAGE_SECRETS, workspace.pk)
    name, value = _checked_name(name, "name"), _checked_value(value)
    secret = workspace.secrets.filter(name=name).first() or Secret(workspace=workspace, name=name)
    is_first = secret.pk is None
    if is_first and workspace.secrets.count() >= MAX_SECRETS:
        raise Refusal(f"A Workspace may have {MAX_SECRETS} secrets: delete some first.")
    secret.is_withheld = name in named_by_remote_servers(workspace) or (secret.is_withheld and _holds(secret, value))
    secret.set_by, secret.set_at = str(actor), timezone.now()
    seal_secret(secret, value)
    secret.save()
    _changed(workspace, name, f"{'set' if is_first else 'replaced'} the secret {name}", actor)
    if mount:
        set_mounted(workspace, name, mounted=True, actor=actor)
    return secret


@change()
def delete_secret(workspace: Workspace, name: str, *, actor: User) -> None:
    require(actor, Action.MANAGE_SECRETS, workspace.pk)
    if not workspace.secrets.filter(name=name).delete()[0]:
        raise NotFound(f"{workspace} has no secret {quoted_line(name, 128)}.")
    _changed(workspace, name, f"deleted the secret {name}", actor)
    set_mounted(workspace, name, mounted=False, actor=actor)


@change()
def set_mounted(workspace: Workspace, name: str, *, mounted: bool, actor: User) -> None:
    workspace.refresh_from_db(fields=["secret_mounts"])
    mounts = workspace.secret_mounts
    set_mounts(workspace, [*mounts, name] if mounted else [each for each in mounts if each != name], actor=actor)


@change()
def set_mounts(workspace: Workspace, names: Collection[str], *, actor: User) -> None:
    require(actor, Action.MANAGE_SECRETS, workspace.pk)
    after = list(dict.fromkeys(_checked_name(name, f"secret_mounts[{index}]") for index, name in enumerate(names)))
    if len(after) > MAX_SECRETS:
        raise Refusal(f"A Workspace may mount {MAX_SECRETS} secrets.")
    workspace.refresh_from_db(fields=["secret_mounts"])
    before, workspace.secret_mounts = workspace.secret_mounts, after
    workspace.save(update_fields=["secret_mounts"])
    for verb, moved in [("mounted", set(after) - set(before)), ("unmounted", set(before) - set(after))]:
        if moved:
            record(f"{verb} {', '.join(sorted(moved))}", actor=actor, workspace=workspace, repos=workspace.repos.all())


def named_by_remote_servers(workspace: Workspace) -> set[str]:
    """Also by those that are replaced or not installed: the value is a remote server's credential all the same."""
    return {name for contents in _in_use(workspace).values() for name in contents.remote_variables}


def plugins_by_variable(workspace: Workspace) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for plugin, contents in _in_use(workspace).items():
        for name in contents.variables:
            found.setdefault(name, []).append(plugin)
    return found


def withhold(workspace: Workspace, names: Collection[str]) -> None:
    """One step of putting a version in use."""
    workspace.secrets.filter(name__in=names).update(is_withheld=True)


def _in_use(workspace: Workspace) -> dict[str, Contents]:
    plugins = Plugin.objects.filter(workspace=workspace).select_related("current")
    return {plugin.name: plugin.current.contents for plugin in plugins if plugin.current}


def _checked_name(text: str, field: str) -> str:
    name, where = text.strip(), "" if field == "name" else f"{field}: "
    if not _NAME.fullmatch(name):
        rule = "1 to 128 letters, digits or _, and not start with a digit"
        raise Refusal(f"{where}A secret's name must be {rule}, such as LINEAR_TOKEN.", field=field)
    if name in RESERVED_VARIABLES:
        raise Refusal(f"{where}{name} is reserved, so no secret can have that name.", field=field)
    return name


def _checked_value(text: str) -> str:
    value = text.strip().strip("\u200b\ufeff")
    if not value:
        raise Refusal("The value is empty.", field="value")
    if re.search("[\0\ud800-\udfff]", value) or len(value.encode()) > MAX_VALUE_BYTES:
        raise Refusal(f"The value must be text of at most {MAX_VALUE_BYTES // 1024} KiB, with no NUL.", field="value")
    return value


def _holds(secret: Secret, value: str) -> bool:
    with suppress(Unopenable):
        return open_secret(secret) == value
    return False


def _changed(workspace: Workspace, name: str, text: str, actor: User) -> None:
    record(text, actor=actor, workspace=workspace, repos=workspace.repos.all())
    of_plugins = list(installations().filter(server__workspace=workspace))
    # All of them: a Session may be pinned to a Revision that names it, though the current one does not.
    for installation in of_plugins:
        expire(installation.cache_subject)
    reconsider([each for each in of_plugins if name in each.server.definition.variables], check=True)
