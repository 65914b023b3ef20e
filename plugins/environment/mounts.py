"""The `local` tier: which of a Workspace's secrets an agent gets in its environment."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from core.vault import Unopenable
from formats.plugins.contents import Contents, RemoteNames
from formats.plugins.remote_names import variables_in_any_form
from plugins.environment.withholding import plugins_of
from plugins.models import Plugin, PluginVersion
from policy.models import Tier
from policy.patterns import first_match, workspace_secret
from workspaces.models import Secret, Workspace
from workspaces.secrets.exposure import note_given, withheld_credentials
from workspaces.secrets.sealing import open_secret, value_if_openable

# No harness runs without these, and none is a credential. A remote server that names one leaves it in the shell.
SHELL_BASICS = frozenset(["HOME", "LANG", "LOGNAME", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "USER"])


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


@dataclass(frozen=True)
class AgentEnvironment:
    values: dict[str, str]
    # Names that the agent must not get from the member's own shell either.
    withheld: list[str]
    # One for each mount that wants mending.
    warnings: list[str]


def mounts(workspace: Workspace) -> list[Mount]:
    return _Judge(workspace).mounts()


def give_environment(workspace: Workspace, pinned: Sequence[PluginVersion]) -> AgentEnvironment:
    """One step of launching an agent with these plugin versions. It notes that agents have had the values."""
    judge, values, warnings = _Judge(workspace, pinned), {}, []
    for mount in judge.mounts():
        if mount.waits_for_someone:
            warnings.append(f"The mounted secret {mount.name} was left out: {mount.held_back}.")
        elif mount.secret and not mount.held_back:
            try:
                values[mount.secret] = open_secret(mount.secret)
            except Unopenable as error:
                warnings.append(f"The mounted secret {mount.name} can't be opened: {error}.")
    note_given(workspace, values)
    return AgentEnvironment({secret.name: value for secret, value in values.items()}, judge.withheld(), warnings)


class _Judge:
    def __init__(self, workspace: Workspace, pinned: Sequence[PluginVersion] = ()) -> None:
        self._workspace = workspace
        self._secrets = {secret.name: secret for secret in workspace.secrets.all()}
        self._release = Tier.objects.get(pk=Tier.LOCAL).release
        plugins = plugins_of(workspace)
        # With each plugin's names, the words that say why they may not be all.
        self._names: list[tuple[RemoteNames, str]] = [(each.remote_names, _why_unsure(each)) for each in plugins]
        self._names += [
            (each.remote_names, f"this Session has a version of the plugin {each.contents.name} not read in full")
            for each in pinned
        ]
        self._remote = {name for names, _ in self._names for name in names.certain}
        self._remote |= {name for name, secret in self._secrets.items() if secret.is_withheld}
        self._credentials = withheld_credentials(self._secrets.values())
        in_use = [*(each.current for each in plugins if each.current), *pinned]
        self._local = _local_names(each.contents for each in in_use if each.remote_names.is_complete)

    def mounts(self) -> list[Mount]:
        return [Mount(name, self._secrets.get(name), self._held_back(name)) for name in self._workspace.secret_mounts]

    def withheld(self) -> list[str]:
        candidates = {name for names, _ in self._names for name in names.possible}.union(self._workspace.secret_mounts)
        names = self._remote.union(filter(self._doubt_about, candidates))
        return sorted(names - SHELL_BASICS)

    def _held_back(self, name: str) -> str:
        if name not in self._secrets:
            return "it has no value"
        if name in self._remote:
            return "a remote server has named it, so only the Gateway may use this value"
        if original := self._credentials.get((value_if_openable(self._secrets[name]) or "").strip()):
            return f"it has the value of {original}, which a remote server has named, so it needs a value of its own"
        if not first_match(self._release, reference := workspace_secret(self._workspace.name, name)):
            return f"the local tier has no release rule for {reference}"
        return self._doubt_about(name)

    def _doubt_about(self, name: str) -> str:
        """Why it may be a remote server's, unless agents already have its value or a local part needs it."""
        if name in self._local or (name in self._secrets and self._secrets[name].was_given):
            return ""
        doubts = (why for names, why in self._names if not names.is_complete or name in names.possible)
        return next((f"{why}, and its remote servers may name it" for why in doubts), "")


def _why_unsure(plugin: Plugin) -> str:
    if plugin.state == Plugin.State.READING:
        return f"the plugin {plugin} is still being read"
    if plugin.read_problems:
        return f"the plugin {plugin} can't be read"
    return f"the plugin {plugin} has not been read in full"


def _local_names(plugins: Iterable[Contents]) -> set[str]:
    """The variables of their local servers, hooks and programs."""
    names: set[str] = set()
    for contents in plugins:
        words = [text for each in contents.local_servers for text in (each.command, *each.args, *each.env.values())]
        names.update(*map(variables_in_any_form, [*words, *contents.hooks, *contents.programs]))
    return names
