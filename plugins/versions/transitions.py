"""What putting a version in use does to a plugin's Installations and restrictions. The preview and the change agree,
because both come from here."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from formats.manifests.definition import Definition
from formats.plugins.contents import Contents, RemoteServer
from formats.urls.origins import origin_of
from installations import grants
from installations.models import Installation, ToolPin
from installations.scopes import installations
from installations.upgrades.clearings import Clearing, clearings
from packages.models import Server
from plugins.models import Plugin, PluginVersion
from plugins.servers import definitions, fresh_server_ids, installed_servers, server_ids
from plugins.versions.server_matching import Declared, address_of, address_of_url, declared_in, qualifier_of, successors


@dataclass(frozen=True)
class Transition:
    # By old name, the new name of each server that is renamed.
    renames: dict[str, str]
    # The new version's, and the plugin's from then on.
    server_ids: dict[str, str]
    replace: dict[str, str]
    # The MCP servers that stay, each with its next definition.
    upgraded: list[tuple[Server, Definition]]
    # By Installation, what is destroyed. For one that goes, that starts with the Installation itself.
    clears: list[Clearing]
    # A sentence for each restriction that ends, or is got round, other than with its Installation.
    lifted: list[str]

    @property
    def loses_something(self) -> bool:
        return bool(self.clears or self.lifted)


def transition_to(plugin: Plugin, version: PluginVersion) -> Transition:
    old, new = plugin.current.contents if plugin.current else Contents(name=plugin.name), version.contents
    installed, old_ids = installed_servers(plugin), server_ids(plugin, plugin.current)
    by_server = {each.server_id: each for each in _installations_of(list(installed))}
    by_name = {name: by_server[server_id] for name, server_id in old_ids.items() if server_id in by_server}
    heirs = successors(plugin.name, old, new, {name: each.qualifier for name, each in by_name.items()})

    remote_names = {server.name for server in new.remote_servers}
    ids = {heirs[name]: server_id for name, server_id in old_ids.items() if heirs.get(name) in remote_names}
    ids |= fresh_server_ids(plugin, new, kept=ids, taken={*old_ids.values(), *installed})
    replace = {name: to for name, to in plugin.replace.items() if name not in old.server_names}
    replace |= {heirs[name]: to for name, to in plugin.replace.items() if name in heirs}
    wanted = definitions(plugin, new, ids, replace, installed)
    upgraded = [(server, wanted[pk]) for pk, server in installed.items() if pk in wanted]
    dropped = [server for pk, server in installed.items() if pk not in wanted]

    restrictions = {name: restrictions_of(each) for name, each in by_name.items()}
    restrictions |= {name: [f"its replacement by {to}"] for name, to in plugin.replace.items()}
    lifted = [
        f"It drops the server {name}, and so its replacement by {to}."
        for name, to in plugin.replace.items()
        if name in old.server_names and name not in heirs
    ]
    return Transition(
        renames={before: after for before, after in heirs.items() if before != after},
        server_ids=ids,
        replace=replace,
        upgraded=upgraded,
        clears=[
            *(each for server, definition in upgraded for each in clearings(server, definition)),
            *(_removal(server, by_server[server.pk]) for server in dropped if server.pk in by_server),
        ],
        lifted=[
            *lifted,
            *_ways_round(plugin.name, old, new, heirs, restrictions),
            *(_ways_round_others(plugin, old, new, replace) if plugin.current else ()),
        ],
    )


def restrictions_of(installation: Installation) -> list[str]:
    """What a maintainer has set, and a new Installation of the same server would lack."""
    allowed, off_for = installation.allowed_tools, sorted(map(str, installation.off_for.all()))
    found = [] if allowed is None else [f"its allowed tools ({', '.join(allowed) or 'none'})"]
    if installation.tools_only:
        found.append("its limit to tools alone")
    if installation.scope == Installation.Scope.REPOS:
        found.append(f"its limit to some Repos ({', '.join(sorted(map(str, installation.repos.all()))) or 'none'})")
    if off_for:
        found.append(f"its being turned off for {', '.join(off_for)}")
    if installation.is_personal:
        found.append("its personal accounts")
    if installation.tool_pins.filter(state__in=[ToolPin.State.WAITING, ToolPin.State.DECLINED]).exists():
        found.append("its block on tools that nobody has approved")
    return found


def _installations_of(server_ids: list[str]) -> QuerySet[Installation]:
    return installations().filter(server__in=server_ids).prefetch_related("off_for", "repos")


def _removal(server: Server, installation: Installation) -> Clearing:
    pins = ["its tool pins"] if installation.tool_pins.exists() else []
    cleared = clearings(server, None)
    credentials = [title for each in cleared for title in each.titles]
    rules = [f"t{str(grant)[1:]}" for grant in grants.of_server(server)]
    identities = [identity for each in cleared for identity in each.identities]
    itself = f"the Installation itself ({installation.qualifier})"
    return Clearing(installation, [itself, *restrictions_of(installation), *pins, *credentials, *rules], identities)


def _ways_round(
    plugin: str, old: Contents, new: Contents, heirs: dict[str, str], restrictions: dict[str, list[str]]
) -> Iterator[str]:
    """A second server at a restricted one's address has none of its restrictions."""
    before = declared_in(old)
    forebears = {after: before[name] for name, after in heirs.items()}
    restricted = [(each, _reach_of(each)) for each in before.values() if restrictions.get(each.name)]
    for server in declared_in(new).values():
        forebear, reach = forebears.get(server.name), _reach_of(server)
        was_there = forebear is not None and address_of(forebear) == address_of(server)
        if forebear and was_there and qualifier_of(plugin, forebear.name) == qualifier_of(plugin, server.name):
            continue
        for other in (each for each, at in restricted if at == reach and each is not forebear):
            same = "URL" if isinstance(other, RemoteServer) else "command"
            without = "; ".join(restrictions[other.name])
            yield f"Its server {server.name} has the {same} of {other.name}, without {without}."


def _ways_round_others(plugin: Plugin, old: Contents, new: Contents, replace: dict[str, str]) -> Iterator[str]:
    """The same for the Workspace's other Installations, as when a marketplace moves a server to another plugin."""
    had = set(map(_reach_of, old.remote_servers))
    arriving = [each for each in new.remote_servers if _reach_of(each) not in had and each.name not in replace]
    usable = installations().filter(Q(workspace=plugin.workspace_id) | Q(workspace=None))
    for other in usable.filter(server__current__origin__in={origin_of(each.url) for each in arriving}).order_by("pk"):
        at = address_of_url(other.server.definition.url, with_query=False)
        twins = [each.name for each in arriving if _reach_of(each) == at]
        if twins and (without := "; ".join(restrictions_of(other))):
            place = f"the URL of the Installation {other.qualifier}"
            yield from (f"Its server {name} has {place}, without {without}." for name in twins)


def _reach_of(server: Declared) -> Hashable:
    """URLs that differ only in their query, such as ?toolsets=all, lead to the same server."""
    return address_of_url(server.url, with_query=False) if isinstance(server, RemoteServer) else address_of(server)
