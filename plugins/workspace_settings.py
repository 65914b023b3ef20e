"""Creates or changes a Workspace together with its plugins and secret mounts, as one change."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TypedDict, Unpack

from core.changes import change
from formats.refusal import Refusal
from plugins.workspace_plugins import PluginSettings, set_plugins
from workspaces.models import User, Workspace
from workspaces.secrets.mounts import set_mounts
from workspaces.teams.members import set_members
from workspaces.teams.workspaces import create_workspace


class WorkspaceSettings(TypedDict, total=False):
    """A setting that is left out stays as it is."""

    name: str
    members: Collection[str]
    maintainers: Collection[str]
    plugins: Sequence[PluginSettings]
    secret_mounts: list[str]


@change()
def create_with_settings(*, actor: User, **settings: Unpack[WorkspaceSettings]) -> Workspace:
    people = settings.get("members", ()), settings.get("maintainers", ())
    workspace = create_workspace(settings["name"], *people, actor=actor)
    _set_plugins_and_mounts(workspace, settings, actor)
    return workspace


@change()
def change_settings(workspace: Workspace, *, actor: User, **settings: Unpack[WorkspaceSettings]) -> None:
    if settings.get("name", workspace.name) != workspace.name:
        raise Refusal("A Workspace's name can't change.")
    _set_plugins_and_mounts(workspace, settings, actor)
    # Members come last, because the actor may be stepping down as a maintainer.
    set_members(workspace, settings.get("members"), settings.get("maintainers"), actor=actor)


def _set_plugins_and_mounts(workspace: Workspace, settings: WorkspaceSettings, actor: User) -> None:
    if "plugins" in settings:
        set_plugins(workspace, settings["plugins"], actor=actor)
    if "secret_mounts" in settings:
        set_mounts(workspace, settings["secret_mounts"], actor=actor)
