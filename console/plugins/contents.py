"""Prepares what a plugin holds and needs, for its page and its Draft's."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django.utils.text import get_text_list

from console.common.pages import Request, requested_page
from formats.credential_detection import names_a_credential
from formats.plugins.components.timeouts import deadline_warning
from formats.plugins.contents import Contents, Harness
from formats.urls.origins import origin_of
from plugins.hosting.agent_secrets import hosted_away
from plugins.hosting.local_servers import local_servers_in, local_servers_of
from plugins.models import Plugin
from plugins.secret_usage import mount_limits, named_by_remote_servers
from policy.endpoints.lookups import endpoints_at
from workspaces.models import Workspace
from workspaces.secrets.agent_environment import mounts
from workspaces.secrets.exposure import exposure_problem

ITEMS_SHOWN = 12


@dataclass(frozen=True)
class VariableRow:
    name: str
    # A badge's words and class.
    state: str
    tone: str
    note: str
    is_set: bool
    is_setting: bool
    # It is unset, and its name does not say that it holds a credential.
    may_be_setting: bool


@dataclass(frozen=True)
class HarnessSupport:
    harness: str
    is_available: bool
    note: str


def contents_context(
    request: Request, workspace: Workspace, contents: Contents, plugin: Plugin | None = None
) -> dict[str, Any]:
    """The context of plugins/parts/contents.html. A Draft has no `plugin` yet."""
    local = local_servers_of(plugin) if plugin else local_servers_in(workspace, contents)
    hosted = hosted_away([plugin], [(contents, plugin.replace)]) if plugin else set()
    hosted -= contents.remote_variables.keys()
    needed = {name: is_needed for name, is_needed in contents.variables.items() if name not in hosted}
    items = {"skills": contents.skills, "commands": contents.commands, "agents": contents.agents}
    return {
        "workspace": workspace,
        "contents": contents,
        "local_servers": [(each, shlex.join([each.declared.command, *each.declared.args])) for each in local],
        "variables": variables(workspace, needed, contents.remote_variables, contents.option_variables),
        "timeouts": _timeouts(contents),
        "dependencies": _dependencies(workspace, contents),
        "items": {
            kind: requested_page(request, rows, size=ITEMS_SHOWN, parameter=kind)
            for kind, rows in items.items()
            if rows
        },
        "runs": requested_page(request, contents.hooks + contents.programs, size=ITEMS_SHOWN, parameter="runs"),
        "support": list(_harness_support(contents)),
    }


def variables(
    workspace: Workspace, named: Mapping[str, bool], remote: Collection[str], options: Collection[str] = ()
) -> list[VariableRow]:
    """A row for each variable. `named` says whether each needs a value. The Gateway fills in those of `remote`."""
    stored = {secret.name: secret for secret in workspace.secrets.defer("sealed")}
    settings = {name for name, secret in stored.items() if secret.is_setting}
    held_back = {mount.name: mount.held_back for mount in mounts(workspace, mount_limits(workspace))}
    withheld = named_by_remote_servers(workspace)

    def badge_and_note(name: str, is_needed: bool) -> tuple[str, str, str]:
        if name in stored and stored[name].needs_replacing:
            return "Needs replacing", "error", exposure_problem(name)
        if name in remote and name in settings:
            return "Setting", "ok", "The Gateway adds it to calls. Members can read it."
        if name in remote:
            state = ("Set", "ok") if name in stored else ("Not set", "warning") if is_needed else ("Optional", "")
            return *state, "The Gateway adds it to calls. Agents never get it."
        if name in options and name in settings:
            return "Setting", "ok", "The plugin gets it as an option, with no mount. Members can read it."
        if name in withheld and name not in settings:
            return "Withheld", "warning", "A remote server names it too, so no agent or local server gets it."
        if name in options and name not in stored:
            state = ("Not set", "warning") if is_needed else ("Optional", "")
            return *state, "A setting or a mounted secret of this name fills one of the plugin's options."
        if name not in held_back:
            why = "It is set, but not mounted." if name in stored else "The Workspace has no such secret."
            reader = "The plugin" if name in options else "A local server"
            return "Not mounted", "", f"{why} {reader} gets it only from the member's own environment."
        if held_back[name]:
            return "Held back", "warning", f"Mounted, but left out: {held_back[name]}."
        return "Mounted", "info", "It is in the agent's environment, where the agent can read it."

    return [
        VariableRow(
            name,
            *badge_and_note(name, is_needed),
            is_set=name in stored,
            is_setting=name in settings,
            may_be_setting=name not in stored and not names_a_credential(name),
        )
        for name, is_needed in sorted(named.items())
    ]


def _timeouts(contents: Contents) -> dict[str, str]:
    """A sentence for each server that has a timeout."""
    notes = {name: f"A call may take {ms // 1000:,} s." for name, ms in contents.timeouts.items() if ms}
    origins = {
        each.name: origin_of(each.url) for each in contents.remote_servers if each.name in notes and each.has_address
    }
    endpoints = endpoints_at(origins.values())
    for name, origin in origins.items():
        if endpoint := endpoints.get(origin):
            deadline = endpoint.policy().limits.deadline_seconds
            notes[name] = deadline_warning(contents.timeouts[name], deadline) or notes[name]
    return notes


def _dependencies(workspace: Workspace, contents: Contents) -> dict[str, bool]:
    """Whether the Workspace has each plugin that this one needs."""
    present = set(workspace.plugins.filter(name__in=contents.dependencies).values_list("name", flat=True))
    return {name: name in present for name in contents.dependencies}


def _harness_support(contents: Contents) -> Iterator[HarnessSupport]:
    parts = {"agents": contents.agents, "hooks": contents.hooks, "programs": contents.programs}
    others = get_text_list([name for name, rows in parts.items() if rows], "and")
    codex = ["Commands become skills."] if contents.commands else []
    codex += [f"Its {others} work only as far as Codex supports them."] if others else []
    notes: dict[Harness, tuple[str, str]] = {
        "claude": ("Claude Code", ""),
        "codex": ("Codex", " ".join(codex)),
        "opencode": ("OpenCode", others and f"Everything but its {others}."),
    }
    for harness, (name, note) in notes.items():
        why_not = contents.unavailable.get(harness)
        yield HarnessSupport(name, not why_not, why_not or note or "Everything.")
