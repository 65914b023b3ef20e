"""Works out, for each of a plugin's local servers, what it holds and how far it is on its way to being hosted."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

from django.db.models import Q

from formats.plugins.contents import Contents, LocalServer
from formats.plugins.mcp_servers.hosting import Proposal, WorkspaceValues, credentials_of, propose_hosting
from formats.refusal import NotFound, Refusal
from formats.text import quoted_line
from installations.health.readiness import statuses
from installations.health.status import State, Status
from installations.models import Installation
from installations.scoping.visibility import installations
from packages.catalogue import servers
from packages.drafts import live_drafts
from packages.models import Draft, Server
from plugins.hosting.agent_secrets import why_agents_keep
from plugins.models import Hosting, Plugin
from workspaces.models import Secret, Workspace
from workspaces.secrets.settings import settings_of

MAX_SERVERS_OFFERED = 10


class Stage(StrEnum):
    LOCAL = "local"
    # A maintainer has put an Installation in its place by hand.
    REPLACED = "replaced"
    DRAFT = "draft"
    NOT_INSTALLED = "not_installed"
    INSTALLED = "installed"
    HOSTED = "hosted"


@dataclass
class LocalServerState:
    declared: LocalServer
    # Its variables that hold credentials, which agents can read for as long as it is local.
    credentials: list[str]
    # Exactly one of these two is set.
    proposal: Proposal | None = None
    why_not: str = ""
    stage: Stage = Stage.LOCAL
    hosting: Hosting | None = None
    server: Server | None = None
    installation: Installation | None = None
    status: Status | None = None
    # Sentences about its secrets, and about changes in the plugin that the hosted server lacks.
    warnings: list[str] = field(default_factory=list)
    to_mount_again: list[str] = field(default_factory=list)

    @property
    def draft_id(self) -> str | None:
        return self.hosting.draft_id if self.hosting and self.stage == Stage.DRAFT else None

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def works(self) -> bool:
        return self.status is not None and self.status.state == State.READY

    @property
    def is_outdated(self) -> bool:
        """Whether the plugin has changed the local server since the hosted one was last edited."""
        return bool(self.hosting and self.server and self.server.revision.made_at.timestamp() < self.hosting.changed_at)

    @property
    def summary(self) -> str:
        hosting, meanwhile = self.hosting, "Until the hosted one works, the local one keeps running."
        if self.stage == Stage.REPLACED:
            return "An Installation stands in its place."
        if hosting is None or self.stage == Stage.LOCAL:
            names = ", ".join(self.credentials)
            readable = names and f"Agents can read {names}, because this server runs beside them."
            cannot = self.why_not and f"It can't be hosted: {self.why_not}"
            return " ".join(filter(None, [readable, cannot])) or "It runs on each member's machine."
        if self.stage == Stage.DRAFT:
            return f"The Draft of {hosting.server_id} waits to be confirmed. {meanwhile}"
        if self.stage == Stage.NOT_INSTALLED:
            return f"{hosting.server_id} has yet to be installed for the whole Workspace. {meanwhile}"
        if self.stage == Stage.INSTALLED:
            return f"{self.installation} is installed. {meanwhile}"
        if self.installation is None:
            return f"It is no longer started, and agents go without it: there is no Installation {hosting.qualifier}."
        return f"The Hub hosts it, as {hosting.qualifier}. Agents see the same tool names."

    @property
    def effects_of_unhosting(self) -> str:
        if self.hosting is None:
            return ""
        sentences = [f"{self.name} runs on each member's machine."]
        if self.to_mount_again:
            sentences.append(f"This mounts {', '.join(self.to_mount_again)} again, for agents to read.")
        if self.installation:
            sentences.append(f"The Installation {self.installation} stays, under its own qualifier.")
        return " ".join(sentences)


def local_servers_in(workspace: Workspace, contents: Contents) -> list[LocalServerState]:
    """For a version that need not be in use, so all are local."""
    if not contents.local_servers:
        return []
    credentials = workspace.secrets.filter(kind=Secret.Kind.CREDENTIAL).values_list("name", "is_withheld")
    values = WorkspaceValues(settings_of(workspace.pk), {name for name, _ in credentials}, contents.options)
    withheld = {name for name, is_withheld in credentials if is_withheld}
    found = []
    for declared in contents.local_servers:
        state = LocalServerState(declared, [name for name in credentials_of(declared, values) if name not in withheld])
        try:
            state.proposal = propose_hosting(declared, values)
        except Refusal as refusal:
            state.why_not = " ".join(refusal.problems)
        found.append(state)
    return found


def local_servers_of(plugin: Plugin) -> list[LocalServerState]:
    """In a fixed number of queries."""
    found, hostings = local_servers_in(plugin.workspace, plugin.contents), plugin.hostings
    for state in found:
        state.hosting = hostings.get(state.name)
        state.stage = Stage.REPLACED if state.name in plugin.replace else Stage.LOCAL
    if hostings:
        _follow_hostings(plugin, found)
    return found


def local_server_named(plugin: Plugin, name: str) -> LocalServerState:
    if state := next((each for each in local_servers_of(plugin) if each.name == name), None):
        return state
    raise NotFound(f"The plugin {plugin} has no local server {quoted_line(name, 80)}.")


def servers_that_fit(plugin: Plugin, state: LocalServerState) -> list[Server]:
    """The hosted servers of the same package, less those that stand in for another local server of the Workspace.

    Two local servers often differ only in their credentials, and then neither may get the other's Installation.
    """
    if state.proposal is None:
        return []
    wanted, at = state.proposal.program, "current__manifest__mcp__program"
    same = Q((f"{at}__registry", wanted.registry), (f"{at}__package", wanted.package))
    return list(servers().filter(same).exclude(pk__in=claimed_server_ids(plugin, state.name))[:MAX_SERVERS_OFFERED])


def claimed_server_ids(plugin: Plugin, but_for: str) -> set[str]:
    of_workspace = Plugin.objects.filter(workspace=plugin.workspace_id).exclude(stored_hostings={})
    hostings = ((each.pk, name, hosting) for each in of_workspace for name, hosting in each.hostings.items())
    return {hosting.server_id for pk, name, hosting in hostings if (pk, name) != (plugin.pk, but_for)}


def _follow_hostings(plugin: Plugin, states: Collection[LocalServerState]) -> None:
    hostings = plugin.hostings.values()
    by_id = servers().in_bulk([each.server_id for each in hostings])
    for_all = installations().filter(workspace=plugin.workspace_id, scope=Installation.Scope.WORKSPACE)
    installed = list(for_all.filter(server__in=list(by_id)).order_by("pk"))
    status_by_id, kept = statuses(installed), why_agents_keep(plugin)
    drafts = live_drafts().filter(pk__in=[each.draft_id for each in hostings if each.draft_id])
    waiting = {str(pk) for pk in drafts.exclude(state=Draft.State.REFUSED).values_list("pk", flat=True)}
    was_given = dict(plugin.workspace.secrets.values_list("name", "was_given"))
    unmounted = was_given.keys() - set(plugin.workspace.secret_mounts)
    for state in states:
        if (hosting := state.hosting) is None:
            continue
        if (server := by_id.get(hosting.server_id)) and hosting.is_meant_for(server):
            theirs = [each for each in installed if each.server_id == server.pk]
            named = [each for each in theirs if each.qualifier == hosting.qualifier]
            state.server, state.installation = (
                server,
                next(iter(named if hosting.is_in_place else named or theirs), None),
            )
            state.status = status_by_id[state.installation.pk] if state.installation else None
        if hosting.is_in_place:
            state.stage = Stage.HOSTED
        elif state.server:
            state.stage = Stage.INSTALLED if state.installation else Stage.NOT_INSTALLED
        elif hosting.draft_id in waiting:
            state.stage = Stage.DRAFT
        else:
            continue
        state.warnings = [kept[name] for name in hosting.variables if name in kept]
        state.warnings += [replacement_advice(name) for name in hosting.variables if was_given.get(name)]
        state.to_mount_again = [name for name in hosting.unmounted if name in unmounted]
        if state.is_outdated:
            state.warnings.append(f"The plugin has changed this server since {state.server} was last edited.")


def replacement_advice(name: str) -> str:
    return (
        f"Agents have had the value of {name}. Give the hosted server a new one, "
        "and once that works, revoke the old one and delete the Workspace's secret."
    )
