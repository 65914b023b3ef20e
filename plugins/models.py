from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property

from django.db import models
from django.utils import timezone

from formats.git_source import GitSource, parse_git_source
from formats.manifests.definition import pin_label
from formats.plugins.contents import Contents, RemoteNames, RemoteServer
from formats.plugins.mcp_servers.settings import missing_settings, with_settings
from packages.models import BaseDraft, Server
from workspaces.models import Workspace

MAX_UNAPPROVED = 100


def version_digest(bundle_sha256: str, contents: Contents) -> str:
    """A digest of a version's files and contents, which leaves out its commit."""
    described = json.dumps(contents.model_dump(mode="json"), sort_keys=True)
    return hashlib.sha256(f"{bundle_sha256} {described}".encode()).hexdigest()


def waiting_setting_problem(name: str) -> str:
    return f"The change of the setting {name} waits as an Upgrade, and has no effect until a maintainer confirms that."


def _remote_names(stored: object) -> RemoteNames:
    return RemoteNames(is_complete=False) if stored is None else RemoteNames.model_validate(stored)


class Bundle(models.Model):
    """A plugin's files, kept here so that a git host's outage stops no Session."""

    sha256 = models.CharField(max_length=64, primary_key=True)
    content = models.BinaryField()

    def __str__(self) -> str:
        return self.sha256


class PluginVersion(models.Model):
    """What the Hub read at one commit. Its files never change, and its contents only at a second read."""

    # Empty for a repo that holds a single plugin.
    marketplace = models.CharField(max_length=80, blank=True)
    # The repo that holds its files, which need not be the marketplace's.
    url = models.CharField(max_length=2048)
    commit = models.CharField(max_length=64)
    sha256 = models.CharField(max_length=64, db_index=True)
    stored_contents = models.JSONField()
    # By repo URL, the ref and the commit that were read. While none has moved, there is nothing to fetch.
    heads = models.JSONField()
    # Null for a version that release 0.1.0 stored, until plugins.versions.missing_names has read its commit again.
    stored_remote_names = models.JSONField(null=True, blank=True)
    # An earlier release read it, which kept no variable of a server's URL.
    needs_second_read = models.BooleanField(default=False)
    # By the name of each remote server, the id of its MCP server. Set when the version goes into use.
    server_ids = models.JSONField(default=dict, blank=True)
    read_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.contents.name} {self.pin}"

    @cached_property
    def contents(self) -> Contents:
        return Contents.model_validate(self.stored_contents)

    @property
    def remote_names(self) -> RemoteNames:
        return _remote_names(self.stored_remote_names) | RemoteNames.of(self.contents.remote_variables)

    @property
    def digest(self) -> str:
        return version_digest(self.sha256, self.contents)

    @property
    def version(self) -> str:
        return self.contents.version

    @property
    def pin(self) -> str:
        return pin_label(self.version, self.commit)

    def is_same_as(self, other: PluginVersion | None) -> bool:
        """Ignores the commit, since a marketplace gets a new one whenever any of its plugins changes."""
        return other is not None and (self.sha256, self.contents) == (other.sha256, other.contents)


class HasGitSource(models.Model):
    # Both as they were typed, so that a Workspace reads back as it was saved.
    clone_url = models.CharField("clone URL", max_length=2048)
    ref = models.CharField(max_length=255, blank=True)

    class Meta:
        abstract = True

    @property
    def source(self) -> GitSource:
        return parse_git_source(self.clone_url, self.ref)


@dataclass(frozen=True)
class Hosting:
    """A maintainer's choice to have a hosted server stand in for a local one, as soon as it works."""

    # The server need not exist yet: its Draft may be waiting.
    server_id: str
    package: str
    draft_id: str
    # The qualifier that its Installation is offered. Once that is in place, the one that it has.
    qualifier: str
    # The variables that became the hosted server's secrets.
    variables: list[str]
    started_by_id: int
    # This and `changed_at` are Unix times.
    started_at: float
    is_in_place: bool = False
    # The mounts that ended for it, and that undoing it brings back.
    unmounted: list[str] = field(default_factory=list)
    # When an Upgrade of the plugin last changed the local server's command or variables.
    changed_at: float = 0

    def is_meant_for(self, server: Server) -> bool:
        """Another server may be added under the id that the Draft would have had."""
        if server.pk != self.server_id or (program := server.definition.program) is None:
            return False
        is_theirs = server.added_by_id == self.started_by_id or server.added_at.timestamp() <= self.started_at
        return self.is_in_place or (is_theirs and program.package == self.package)


class Plugin(HasGitSource):
    """One entry of a Workspace's plugins."""

    class State(models.TextChoices):
        READING = "reading"
        READY = "ready"
        UNAVAILABLE = "unavailable"

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="plugins")
    position = models.PositiveIntegerField()
    name = models.CharField(max_length=64)
    follow = models.BooleanField(default=False)
    # By the name of one of its servers, the qualifier of the Installation that takes its place.
    replace = models.JSONField(default=dict, blank=True)
    # By the name of a local server that is hosted, or on its way there, the fields of a Hosting.
    stored_hostings = models.JSONField(default=dict, blank=True)
    added_at = models.DateTimeField(default=timezone.now)

    current = models.ForeignKey(PluginVersion, models.PROTECT, null=True, blank=True, related_name="current_for")
    waiting = models.ForeignKey(PluginVersion, models.PROTECT, null=True, blank=True, related_name="waiting_for")
    # By name, the values of the Workspace's settings that its servers have.
    settings = models.JSONField(default=dict, blank=True)
    # The names of those that have changed in the Workspace since, which waits for a maintainer as an Upgrade.
    waiting_settings = models.JSONField(default=list, blank=True)
    # Who named this repo and ref, until they have been read.
    chosen_by = models.CharField(max_length=150, blank=True)
    # Nobody chose the version that the new ref holds: the ref changed along with another plugin's, or could not be
    # read when it was named.
    needs_preview = models.BooleanField(default=False)
    # The digests of the latest versions that have waited for a maintainer and were not confirmed.
    unapproved = models.JSONField(default=list, blank=True)
    # As in PluginVersion, for the last read, whether or not it led to a version.
    heads = models.JSONField(default=dict, blank=True)
    stored_remote_names = models.JSONField(default=dict, null=True, blank=True)
    read_problems = models.JSONField(default=list, blank=True)
    # Why some of the plugin's remote servers are not installed.
    install_problems = models.JSONField(default=list, blank=True)

    # One read runs at a time, and serves everyone who asked before it began.
    reads_asked = models.PositiveIntegerField(default=0)
    reads_begun = models.PositiveIntegerField(default=0)
    reads_done = models.PositiveIntegerField(default=0)
    read_at = models.DateTimeField("last read", null=True, blank=True)

    class Meta:
        ordering = ["workspace_id", "position"]
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_plugin_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> State:
        if self.chosen_by and not self.read_problems:
            return self.State.READING
        return self.State.READY if self.current_id else self.State.UNAVAILABLE

    @property
    def contents(self) -> Contents:
        """The contents of the version in use, with its settings filled in."""
        return with_settings(self.current.contents, self.settings) if self.current else Contents(name=self.name)

    @property
    def hostings(self) -> dict[str, Hosting]:
        return {name: Hosting(**fields) for name, fields in self.stored_hostings.items()}

    @hostings.setter
    def hostings(self, hostings: dict[str, Hosting]) -> None:
        self.stored_hostings = {name: asdict(each) for name, each in hostings.items()}

    @property
    def own_remote_servers(self) -> list[RemoteServer]:
        """The remote servers that no Installation replaces, as the version in use declares them."""
        declared = self.current.contents.remote_servers if self.current else []
        return [server for server in declared if server.name not in self.replace]

    @property
    def wanted_settings(self) -> list[str]:
        """The unset settings without which one of its servers has no URL."""
        return sorted({name for server in self.own_remote_servers for name in missing_settings(server, self.settings)})

    def settings_in_force(self, of_workspace: dict[str, str]) -> dict[str, str]:
        """The Workspace's settings, without those changes of them that wait for a maintainer."""
        settled = {name: value for name, value in of_workspace.items() if name not in self.waiting_settings}
        return settled | {name: value for name, value in self.settings.items() if name in self.waiting_settings}

    @property
    def has_waiting_upgrade(self) -> bool:
        return self.waiting_id is not None or bool(self.waiting_settings)

    @property
    def last_read_names(self) -> RemoteNames:
        return _remote_names(self.stored_remote_names)

    @property
    def remote_names(self) -> RemoteNames:
        """The variables that remote servers name: in the versions in use and waiting, and in the last one read."""
        names = self.last_read_names | RemoteNames(is_complete=bool(self.current_id) and not self.chosen_by)
        for version in filter(None, [self.current, self.waiting]):
            names |= version.remote_names
        return names

    def note_unapproved(self, digest: str) -> None:
        self.unapproved = [*(each for each in self.unapproved if each != digest), digest][-MAX_UNAPPROVED:]

    @property
    def is_being_checked(self) -> bool:
        return self.reads_done < self.reads_asked

    @property
    def problems(self) -> list[str]:
        stays = [f"{self.current.pin} stays in use."] if self.current and self.read_problems else []
        waits = [waiting_setting_problem(name) for name in self.waiting_settings]
        return [*self.read_problems, *stays, *self.install_problems, *waits]

    @property
    def server_prefix(self) -> str:
        return f"plugin:{self.workspace.name}/{self.name}/"


class PluginDraft(BaseDraft, HasGitSource):
    """A marketplace's list or, given a name, one of its plugins, read so that someone can look before adding it."""

    READ_JOB = "plugins.read_draft"
    SOURCE_NOUN = "repo"

    # The Workspace whose git credentials read the repo, and to which the plugin would be added.
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="plugin_drafts")
    name = models.CharField(max_length=64, blank=True)
    listing = models.JSONField(null=True)
    version = models.ForeignKey(PluginVersion, models.PROTECT, null=True, related_name="drafts")

    class Meta(BaseDraft.Meta):
        default_related_name = "plugin_drafts"

    def __str__(self) -> str:
        return self.name or self.clone_url

    @property
    def request_words(self) -> str:
        return f"for the plugin {self}"

    @property
    def log_workspace(self) -> Workspace:
        return self.workspace

    def same_subject(self) -> models.Q:
        return models.Q(workspace=self.workspace_id, name=self.name)


class GitCredential(models.Model):
    """A token or a GitHub App, with which the Hub reads the private marketplaces under a URL."""

    prefix = models.CharField("URL prefix", max_length=2048)
    # For a token.
    username = models.CharField("user name", max_length=200, blank=True)
    # For a GitHub App.
    app_id = models.CharField("GitHub App id", max_length=200, blank=True)
    api_url = models.CharField("GitHub API URL", max_length=2048, blank=True)
    # The token, or the App's private key.
    sealed = models.BinaryField()
    set_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["prefix", "id"]

    def __str__(self) -> str:
        return f"the {'GitHub App' if self.app_id else 'git token'} for {self.prefix}"


class GitGrant(models.Model):
    """A Workspace's right to read plugins with a git credential."""

    credential = models.ForeignKey(GitCredential, models.CASCADE, related_name="grants")
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="git_grants")
    # Patterns over owner/name: the repos that its confined Sessions may write to. For a GitHub App only.
    session_repos = models.JSONField(default=list, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["credential", "workspace"], name="one_grant_each")]

    def __str__(self) -> str:
        return f"{self.workspace} may use {self.credential}"
