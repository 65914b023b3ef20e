"""Finds MCP servers and makes their Revisions. Only a plugin's server is private to its Workspace."""

from __future__ import annotations

from dataclasses import replace

from django.db.models import Q, QuerySet

from core.jobs import enqueue
from formats.hosted.origins import PREFIX as HOSTED_PREFIX
from formats.hosted.package_specs import version_order
from formats.manifests.definition import Definition
from formats.refusal import Conflict, NotFound
from formats.text import quoted_line
from packages.differences import keeps_accounts
from packages.edits import rebase_edit
from packages.models import Draft, IconFile, Revision, Server, SourceKind
from packages.offered_oauth import keep_offered_oauth
from workspaces.models import User
from workspaces.permissions import Permissions


def servers(search: str = "") -> QuerySet[Server]:
    found = Server.objects.select_related("current", "added_by")
    for word in search.split()[:10]:
        named = Q(pk__icontains=word) | Q(current__display_name__icontains=word)
        # A hosted server's origin ends in a digest, which would match short words by chance.
        at_host = Q(current__origin__icontains=word) & ~Q(current__origin__startswith=HOSTED_PREFIX)
        found = found.filter(named | at_host | Q(current__manifest__mcp__program__package__icontains=word))
    return found


def visible_servers(viewer: User, search: str = "") -> QuerySet[Server]:
    return servers(search).filter(Q(workspace=None) | Permissions.of(viewer).where())


def server_with_id(server_id: str, *, viewer: User) -> Server:
    server = visible_servers(viewer).filter(pk=server_id).first()
    if server is None:
        raise NotFound(f"There is no MCP server {quoted_line(server_id, 220)}.", field="server")
    return server


def revision_numbered(server: Server, number: int) -> Revision:
    if revision := server.revisions.filter(number=number).first():
        return revision
    raise NotFound(f"{server} has no Revision {number}.")


def refuse_plugin_server(server: Server) -> None:
    if server.source_kind == SourceKind.PLUGIN:
        raise Conflict(f"{server} is installed, upgraded and removed with its plugin: change the Workspace's plugins.")


def build_next_revision(
    server_id: str, old: Revision | None, definition: Definition, version: str, ref: str, commit: str, *, actor: object
) -> Revision:
    """Builds the Revision that follows `old`, without saving it."""
    return Revision(
        server_id=server_id,
        number=old.number + 1 if old else 1,
        version=version,
        git_ref=ref,
        commit=commit,
        manifest=definition.as_manifest(),
        display_name=definition.display_name,
        origin=definition.origin,
        made_by=str(actor),
    )


def definition_to_apply(draft: Draft, server: Server | None) -> Definition:
    """For an edit, the editor's changes on top of the server as it is now. A package is always taken whole."""
    definition = draft.package().definition
    if server is None:
        return definition
    current = server.definition
    if draft.base is None:
        return keep_offered_oauth(current, definition)
    edited = rebase_edit(draft.base.definition, definition, current)
    # An editor who changes where or how the server signs people in has chosen for themselves.
    is_still_offered = keeps_accounts(current, edited) and current.scopes == edited.scopes
    return replace(edited, oauth_offered=current.oauth_offered and is_still_offered)


def next_revision(draft: Draft, server: Server | None, *, actor: User) -> Revision:
    """The Revision that the Draft would make, not saved."""
    old, definition = server.revision if server else None, definition_to_apply(draft, server)
    # An edit of a hosted server goes on top of any Upgrade that was made since it was begun.
    version = definition.program.version if definition.program else draft.version
    return build_next_revision(draft.name, old, definition, version, draft.git_ref, draft.commit, actor=actor)


def make_current(
    server: Server, revision: Revision, icon_file: bytes | None = None, *, is_same_version: bool = False
) -> None:
    """One step of a change. The caller checks the actor's right, clears values and writes the log."""
    revision.save()
    if icon_file:
        IconFile.objects.create(revision=revision, content=icon_file)
    if not (is_same_version or _newer_version_still_holds(server, revision)):
        server.newer_ref, server.newer_label = "", ""
    server.current = revision
    server.save(update_fields=["current", "newer_ref", "newer_label"])
    if not revision.definition.program:
        enqueue("packages.fetch_icon", revision_id=revision.pk)


def _newer_version_still_holds(server: Server, revision: Revision) -> bool:
    """An edit of a hosted server, or going back, leaves the registry's newer version on offer."""
    if not (server.newer_ref and (old := server.definition.program) and (new := revision.definition.program)):
        return False
    return old.is_same_package(new) and version_order(new.registry, server.newer_ref, new.version) == 1
