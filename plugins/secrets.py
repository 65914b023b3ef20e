"""Setting and mounting a Workspace's secrets. Each value is the Gateway's or the agents', never both."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection

from django.utils import timezone

from changelog.log import record
from core.changes import change, expire
from formats.credential_detection import is_masked
from formats.manifests.header_templates import variables_in
from formats.plugins.contents import RESERVED_VARIABLES
from formats.refusal import NotFound, Refusal
from formats.text import quoted_line
from installations import grants
from installations.health.checks import refresh_health
from installations.scopes import installations
from plugins.environment.withholding import named_by_remote_servers, plugins_of
from plugins.models import Plugin
from workspaces.access import Action, require
from workspaces.grants import take_away
from workspaces.models import Secret, User, Workspace
from workspaces.secrets.exposure import announce_exposed, have_agents_had, retire
from workspaces.secrets.sealing import seal_secret, value_if_openable

MAX_SECRETS = 500
# Linux lets one variable be four times this.
MAX_VALUE_BYTES = 32 * 1024
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")


@change()
def set_secret(
    workspace: Workspace,
    name: str,
    value: str | None = None,
    *,
    mount: bool = False,
    masked: bool | None = None,
    actor: User,
) -> Secret:
    """`masked` is the maintainer's choice, if they make one. Only turning masking on needs no value."""
    require(actor, Action.MANAGE_SECRETS, workspace.pk)
    name = _checked_name(name, "name")
    secret = workspace.secrets.filter(name=name).first() or Secret(workspace=workspace, name=name)
    if value is not None or secret.pk is None or masked is None:
        _store(secret, _checked_value(value or ""), masked, actor)
    elif not masked:
        raise Refusal(f"To stop masking {name}, enter its value again.", field="value")
    elif not secret.masked:
        secret.masked = True
        secret.save(update_fields=["masked"])
        _changed(workspace, name, f"set the secret {name} to be masked", actor)
    if mount:
        set_mounted(workspace, name, mounted=True, actor=actor)
    return secret


def secret_named(workspace: Workspace, name: str) -> Secret:
    if secret := workspace.secrets.filter(name=quoted_line(name, 200)).first():
        return secret
    raise NotFound(f"{workspace} has no secret {quoted_line(name, 128)}.")


@change()
def delete_secret(workspace: Workspace, name: str, *, actor: User) -> None:
    require(actor, Action.MANAGE_SECRETS, workspace.pk)
    secret = secret_named(workspace, name)
    take_away(grants.of_secret(workspace, name), actor=actor)
    retire(secret)
    secret.delete()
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


def plugins_by_variable(workspace: Workspace) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for plugin in plugins_of(workspace):
        for name in {*(plugin.current.contents.variables if plugin.current else ()), *plugin.remote_names.certain}:
            found.setdefault(name, []).append(plugin.name)
    return found


def sent_by_the_gateway(workspace: Workspace) -> set[str]:
    """The variables in the headers of the remote servers that are in use."""
    return {name for each in plugins_of(workspace) if each.current for name in each.current.contents.remote_variables}


def masked_secrets(secrets: Collection[Secret]) -> set[Secret]:
    """Those of them whose echoes the Gateway masks."""
    headers: dict[tuple[int, str], list[str]] = defaultdict(list)
    plugins = Plugin.objects.filter(workspace__in={each.workspace_id for each in secrets})
    for plugin in plugins.select_related("current"):
        for server in plugin.current.contents.remote_servers if plugin.current else ():
            for header, template in server.headers.items():
                for name in variables_in([template]):
                    headers[plugin.workspace_id, name].append(header)
    return {
        each
        for each in secrets
        if (value := value_if_openable(each)) is None
        or is_masked(value, [each.name, *headers[each.workspace_id, each.name]], each.masked)
    }


def keep_masked(workspace: Workspace) -> None:
    """One step of a change. A value that a header marks as a credential stays masked in every other header too."""
    for secret in masked_secrets(list(workspace.secrets.filter(masked=None, is_withheld=True))):
        if (value := value_if_openable(secret)) and not is_masked(value, [secret.name]):
            workspace.secrets.filter(pk=secret.pk).update(masked=True)


def _store(secret: Secret, value: str, masked: bool | None, actor: User) -> None:
    workspace, name, is_first = secret.workspace, secret.name, secret.pk is None
    if is_first and workspace.secrets.count() >= MAX_SECRETS:
        raise Refusal(f"A Workspace may have {MAX_SECRETS} secrets: delete some first.")
    needed_replacing, old = secret.needs_replacing, None if is_first else value_if_openable(secret)
    if old is None or old.strip() != value.strip():
        retire(secret)
        secret.is_withheld, secret.was_given = False, have_agents_had(secret, value)
    secret.is_withheld = secret.is_withheld or name in named_by_remote_servers(plugins_of(workspace))
    # A choice not to mask was about the old value, and the new one may be a credential.
    secret.masked = masked if masked is not None else secret.masked or None
    secret.set_by, secret.set_at = str(actor), timezone.now()
    seal_secret(secret, value)
    secret.save()
    keep_masked(workspace)
    choice = "" if masked is None else f", to be {'masked' if masked else 'left unmasked'}"
    _changed(workspace, name, f"{'set' if is_first else 'replaced'} the secret {name}{choice}", actor)
    if secret.needs_replacing and not needed_replacing:
        announce_exposed(workspace, [name])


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
    # Several lines are a file's content, and ssh refuses a key that has lost its last line break.
    if "\n" in value:
        value = text.removeprefix("\ufeff")
    if re.search("[\0\ud800-\udfff]", value) or len(value.encode()) > MAX_VALUE_BYTES:
        raise Refusal(f"The value must be text of at most {MAX_VALUE_BYTES // 1024} KiB, with no NUL.", field="value")
    return value


def _changed(workspace: Workspace, name: str, text: str, actor: User) -> None:
    record(text, actor=actor, workspace=workspace, repos=workspace.repos.all())
    of_plugins = list(installations().filter(server__workspace=workspace))
    # All of them: a Session may be pinned to a Revision that names it, though the current one does not.
    for installation in of_plugins:
        expire(installation.cache_subject)
    refresh_health([each for each in of_plugins if name in each.server.definition.variables], force_check=True)
