"""The `local` tier: which of a Workspace's secrets an agent gets in its environment."""

from __future__ import annotations

from dataclasses import dataclass

from core.vault import Unopenable
from plugins.models import Plugin
from policy.models import Tier
from policy.patterns import first_match, workspace_secret
from workspaces.models import Secret, Workspace
from workspaces.secrets import open_secret


@dataclass(frozen=True)
class Mount:
    name: str
    secret: Secret | None
    # Why agents don't get it. Empty if they do.
    held_back: str

    @property
    def waits_for_someone(self) -> bool:
        """A remote server's secret is held back on purpose: the Gateway adds it."""
        return bool(self.held_back) and not (self.secret and self.secret.is_withheld)


def mounts(workspace: Workspace) -> list[Mount]:
    secrets = {secret.name: secret for secret in workspace.secrets.filter(name__in=workspace.secret_mounts)}
    release = Tier.objects.get(pk=Tier.LOCAL).release
    unread = [each for each in workspace.plugins.exclude(chosen_by="") if each.state == Plugin.State.READING]

    def held_back(name: str) -> str:
        if name not in secrets:
            return "it has no value"
        if secrets[name].is_withheld:
            return "a remote server has named it, so only the Gateway may use this value"
        if not first_match(release, reference := workspace_secret(workspace.name, name)):
            return f"the local tier has no release rule for {reference}"
        return f"the plugin {unread[0]} is still being read, and its remote servers may name it" if unread else ""

    return [Mount(name, secrets.get(name), held_back(name)) for name in workspace.secret_mounts]


def agent_environment(workspace: Workspace) -> tuple[dict[str, str], list[str]]:
    """The values, and a warning for each mount that wants mending."""
    values, warnings = {}, []
    for mount in mounts(workspace):
        if mount.waits_for_someone:
            warnings.append(f"The mounted secret {mount.name} was left out: {mount.held_back}.")
        elif mount.secret and not mount.held_back:
            try:
                values[mount.name] = open_secret(mount.secret)
            except Unopenable as error:
                warnings.append(f"The mounted secret {mount.name} can't be opened: {error}.")
    return values, warnings
