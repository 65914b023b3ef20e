"""Works out what putting a version or settings in use does to a plugin's Installations and restrictions.

Both the preview and the change come from here, so they agree.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from formats.manifests.definition import Definition
from formats.plugins.contents import Contents, RemoteServer
from formats.plugins.mcp_servers.settings import settings_named_by, with_settings
from formats.urls.origins import origin_of
from installations.deletion import grants
from installations.editing.plain_headers import new_header_clashes
from installations.models import Installation, ToolPin
from installations.rules.descriptions import describe_rule
from installations.scoping.visibility import installations
from installations.upgrades.clearings import Clearing, clearings
from installations.users.lists import describe_users, users_of
from packages.models import Server
from plugins.models import Plugin, PluginVersion
from plugins.servers import fresh_server_ids, installed_servers, server_ids, wanted_definitions
from plugins.versions.server_matching import (
    DeclaredServer,
    declared_servers,
    match_servers,
    normalized_url,
    server_address,
    server_qualifier,
)
from policy.call_rules.rules import stored_rules
from policy.endpoints.lookups import endpoint_at
from policy.release_rules.patterns import first_match, workspace_secret
from workspaces.secrets.settings import settings_of


@dataclass(frozen=True)
class Transition:
    # The new version's contents, and the values of the settings that they name.
    contents: Contents
    settings: dict[str, str]
    # By old name, the new name of each server that is renamed.
    renames: dict[str, str]
    # The new version's server ids, and the plugin's replacements from then on.
    server_ids: dict[str, str]
    replace: dict[str, str]
    # The MCP servers that stay, each with its next definition.
    upgraded: list[tuple[Server, Definition]]
    # What is destroyed of each Installation. For one that is removed, the list starts with the Installation itself.
    clears: list[Clearing]
    # A sentence for each restriction that ends, or is bypassed, other than with its Installation.
    lifted_restrictions: list[str]
    # Where a setting moves a server: a sentence for each credential that follows at once, and each grant that ends.
    effects_of_moves: list[str]

    @property
    def consequences(self) -> list[str]:
        return self.lifted_restrictions + self.effects_of_moves

    @property
    def moves(self) -> list[tuple[str, str, str]]:
        """The name of each installed server that changes origin, with the old one and the new."""
        names = {server_id: name for name, server_id in self.server_ids.items()}
        origins = ((names[server.pk], server.definition.origin, new.origin) for server, new in self.upgraded)
        return [(name, old, new) for name, old, new in origins if old != new]

    @property
    def needs_confirmation(self) -> bool:
        return bool(self.clears or self.consequences)


def transition_to(plugin: Plugin, version: PluginVersion, settings: Mapping[str, str] | None = None) -> Transition:
    """By default with the Workspace's settings, but without those changes of them that wait for a maintainer."""
    if settings is None:
        settings = plugin.settings_in_force(settings_of(plugin.workspace_id))
    settings = settings_named_by(version.contents, settings)
    old, new = plugin.contents, with_settings(version.contents, settings)
    installed, old_ids = installed_servers(plugin), server_ids(plugin, plugin.current)
    by_server = {each.server_id: each for each in _installations_of(list(installed))}
    by_name = {name: by_server[server_id] for name, server_id in old_ids.items() if server_id in by_server}
    new_names = match_servers(plugin.name, old, new, {name: each.qualifier for name, each in by_name.items()})

    remote_names = {server.name for server in new.remote_servers}
    ids = {new_names[name]: server_id for name, server_id in old_ids.items() if new_names.get(name) in remote_names}
    ids |= fresh_server_ids(plugin, new, kept=ids, taken={*old_ids.values(), *installed})
    replace = {name: to for name, to in plugin.replace.items() if name not in old.server_names}
    replace |= {new_names[name]: to for name, to in plugin.replace.items() if name in new_names}
    wanted = wanted_definitions(plugin, new, ids, replace, installed)
    upgraded = [(server, wanted[pk]) for pk, server in installed.items() if pk in wanted]
    dropped = [server for pk, server in installed.items() if pk not in wanted]

    restrictions = {name: restrictions_of(each) for name, each in by_name.items()}
    restrictions |= {name: [f"its replacement by {to}"] for name, to in plugin.replace.items()}
    lifted_restrictions = [
        f"It drops the server {name}, and so its replacement by {to}."
        for name, to in plugin.replace.items()
        if name in old.server_names and name not in new_names
    ]
    return Transition(
        contents=version.contents,
        settings=settings,
        renames={before: after for before, after in new_names.items() if before != after},
        server_ids=ids,
        replace=replace,
        upgraded=upgraded,
        clears=[
            *(each for server, definition in upgraded for each in clearings(server, definition)),
            *(_removal(server, by_server[server.pk]) for server in dropped if server.pk in by_server),
        ],
        lifted_restrictions=[
            *lifted_restrictions,
            *_bypassed_restrictions(plugin.name, old, new, new_names, restrictions),
            *(_bypassed_elsewhere(plugin, old, new, replace) if plugin.current else ()),
            *(each for server, definition in upgraded for each in new_header_clashes(server, definition)),
        ],
        effects_of_moves=list(_effects_of_moves(plugin, upgraded)) if settings != plugin.settings else [],
    )


def restrictions_of(installation: Installation) -> list[str]:
    """The restrictions that a maintainer has set, and that a new Installation of the same server would lack."""
    allowed, off_for = installation.allowed_tools, sorted(map(str, installation.off_for.all()))
    found = [] if allowed is None else [f"its allowed tools ({', '.join(allowed) or 'none'})"]
    if installation.tools_only:
        found.append("its limit to tools alone")
    if installation.rules:
        found.append(f"its rules ({'; '.join(map(describe_rule, stored_rules(installation.rules)))})")
    if installation.scope == Installation.Scope.REPOS:
        found.append(f"its limit to some Repos ({', '.join(sorted(map(str, installation.repos.all()))) or 'none'})")
    if off_for:
        found.append(f"its being turned off for {', '.join(off_for)}")
    if not installation.is_for_everyone:
        # A global Installation's names are for operators alone.
        named = f" ({describe_users(users_of(installation))})" if installation.workspace_id else ""
        found.append(f"its limit to some members and groups{named}")
    if installation.is_personal:
        found.append("its personal accounts")
    if installation.tool_pins.filter(state__in=[ToolPin.State.WAITING, ToolPin.State.DECLINED]).exists():
        found.append("its block on tools that nobody has approved")
    if installation.headers:
        found.append(f"its plain headers ({', '.join(sorted(installation.headers))})")
    return found


def _effects_of_moves(plugin: Plugin, upgraded: list[tuple[Server, Definition]]) -> Iterator[str]:
    """A Workspace's credential is sealed to no origin, so a broad release rule lets it follow its server."""
    for server, new in upgraded:
        if server.definition.origin == new.origin:
            continue
        endpoint = endpoint_at(new.origin)
        for name in plugin.workspace.secrets.filter(name__in=new.variables).values_list("name", flat=True):
            if endpoint and first_match(endpoint.release, workspace_secret(new.workspace, name)):
                yield f"The credential {name} will be sent to {new.origin}, whose Endpoint already releases it."
        for override in grants.oauth_overrides_of(server, but_at=new.origin):
            yield f"{override} is removed, as it holds only for that origin."


def _installations_of(server_ids: list[str]) -> QuerySet[Installation]:
    return installations().filter(server__in=server_ids).prefetch_related("off_for", "repos")


def _removal(server: Server, installation: Installation) -> Clearing:
    pins = ["its tool pins"] if installation.tool_pins.exists() else []
    cleared = clearings(server, None)
    credentials = [title for each in cleared for title in each.titles]
    rules = [f"t{str(grant)[1:]}" for grant in grants.grants_naming_server(server)]
    identities = [identity for each in cleared for identity in each.identities]
    itself = f"the Installation itself ({installation.qualifier})"
    return Clearing(installation, [itself, *restrictions_of(installation), *pins, *credentials, *rules], identities)


def _bypassed_restrictions(
    plugin: str, old: Contents, new: Contents, new_names: dict[str, str], restrictions: dict[str, list[str]]
) -> Iterator[str]:
    """Names each new server at a restricted server's address, since it has none of those restrictions."""
    before = declared_servers(old)
    predecessors = {after: before[name] for name, after in new_names.items()}
    restricted = [(each, _address_without_query(each)) for each in before.values() if restrictions.get(each.name)]
    for server in declared_servers(new).values():
        predecessor, reach = predecessors.get(server.name), _address_without_query(server)
        was_there = predecessor is not None and server_address(predecessor) == server_address(server)
        if (
            predecessor
            and was_there
            and server_qualifier(plugin, predecessor.name) == server_qualifier(plugin, server.name)
        ):
            continue
        for other in (each for each, at in restricted if at == reach and each is not predecessor):
            same = "URL" if isinstance(other, RemoteServer) else "command"
            without = "; ".join(restrictions[other.name])
            yield f"Its server {server.name} has the {same} of {other.name}, without {without}."


def _bypassed_elsewhere(plugin: Plugin, old: Contents, new: Contents, replace: dict[str, str]) -> Iterator[str]:
    """Names each new server at the URL of another restricted Installation, as when a server moves between plugins."""
    had = set(map(_address_without_query, old.remote_servers))
    arriving = [
        each
        for each in new.remote_servers
        if each.has_address and _address_without_query(each) not in had and each.name not in replace
    ]
    usable = installations().filter(Q(workspace=plugin.workspace_id) | Q(workspace=None))
    for other in usable.filter(server__current__origin__in={origin_of(each.url) for each in arriving}).order_by("pk"):
        at = normalized_url(other.server.definition.url, with_query=False)
        twins = [each.name for each in arriving if _address_without_query(each) == at]
        if twins and (without := "; ".join(restrictions_of(other))):
            place = f"the URL of the Installation {other.qualifier}"
            yield from (f"Its server {name} has {place}, without {without}." for name in twins)


def _address_without_query(server: DeclaredServer) -> Hashable:
    """URLs that differ only in their query, such as ?toolsets=all, lead to the same server."""
    if isinstance(server, RemoteServer) and server.has_address:
        return normalized_url(server.url, with_query=False)
    return server_address(server)
