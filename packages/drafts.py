"""Begins and reads Drafts of MCP servers. installations.upgrades previews and confirms them."""

from __future__ import annotations

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils.text import slugify

from core.outbound import default_egress
from formats.archives.reader import read_archive
from formats.git_source import GitSource, parse_git_source
from formats.manifests.definition import Definition, Package
from formats.manifests.reader import parse_manifest, read_package
from formats.refusal import Conflict, Refusal
from formats.snippets.reader import read_snippet
from formats.urls.origins import host_of
from packages import draft_lifecycle
from packages.catalogue import definition_to_apply, refuse_plugin_server
from packages.differences import changes
from packages.draft_lifecycle import IS_REQUEST
from packages.edits import conflicting_changes
from packages.git.reader import read_git_package
from packages.models import Draft, Revision, Server, SourceKind
from workspaces.models import User
from workspaces.permissions import Action, require


def live_drafts() -> QuerySet[Draft]:
    return draft_lifecycle.live(Draft)


def own_drafts(user: User) -> QuerySet[Draft]:
    return live_drafts().filter(reader=user).defer("icon_file")


def unconfirmed_drafts(user: User) -> QuerySet[Draft]:
    """The person's Drafts that are ready, and that they have neither confirmed nor sent as a request."""
    return own_drafts(user).filter(~IS_REQUEST, state=Draft.State.READY)


def requests_for(server: Server) -> QuerySet[Draft]:
    return live_drafts().filter(IS_REQUEST, name=server.pk).defer("icon_file")


def draft_from_archive(archive: bytes, *, server: Server | None = None, actor: User) -> Draft:
    """Given a `server`, this and the other `draft_from_` functions make a Draft that can only upgrade that server."""
    return _begin(actor, server, source_kind=SourceKind.UPLOAD, archive=archive)


def draft_from_folder(package_json: bytes, kndl_json: bytes, *, server: Server | None = None, actor: User) -> Draft:
    return _begin(actor, server, source_kind=SourceKind.UPLOAD, package_json=package_json, kndl_json=kndl_json)


def draft_from_git(url: str, ref: str = "", folder: str = "", *, server: Server | None = None, actor: User) -> Draft:
    return _begin(actor, server, source_kind=SourceKind.GIT, **_git_fields(parse_git_source(url, ref, folder)))


def draft_from_manifest(
    manifest: object, *, server: Server | None = None, base_id: int | None = None, actor: User
) -> Draft:
    """Makes a Hub-only server, or edits one. `base_id` is the id of the Revision shown, if not the current one."""
    if server and server.source_kind != SourceKind.HUB:
        raise Refusal(f"{server} is a package, which stays as it was read: only an Upgrade changes it.")
    base = server.revisions.filter(pk=base_id or server.revision.pk).first() if server else None
    if server and base is None:
        raise Conflict(f"{server} was deleted and added again since you began to edit it: start from the new one.")
    return _begin_hub_only(parse_manifest(manifest, edited=base.definition if base else None), base, actor)


def drafts_from_snippet(text: str, *, actor: User) -> tuple[list[Draft], list[str]]:
    """A Draft for each remote server of a pasted mcp.json or server.json, and notes on what was left out."""
    snippet = read_snippet(text)
    return [_begin_hub_only(definition, None, actor) for definition in snippet.definitions], snippet.notes


def draft_from_revision(revision: Revision, *, actor: User) -> Draft:
    """A Draft that takes a server back to an earlier Revision, as an Upgrade like any other."""
    server = revision.server
    base = server.revision if server.source_kind == SourceKind.HUB else None
    fields = _package_fields(revision.package())
    return _begin(actor, server, **server.source, git_ref=revision.git_ref, base=base, **fields)


def read_draft(draft_id: UUID | str) -> None:
    if draft := draft_lifecycle.unread(Draft, draft_id).first():
        with draft_lifecycle.reading(draft):
            draft_lifecycle.mark_ready(draft, **_read(draft))


def server_to_upgrade(draft: Draft) -> Server | None:
    """The server that the Draft upgrades, or None if it adds one. Refuses a Draft that can do neither."""
    server = Server.objects.select_related("current").filter(pk=draft.name).first()
    if draft.meant_for and draft.meant_for != draft.name:
        raise Conflict(f"package.json: name is {draft.name}, so this is no Upgrade of {draft.meant_for}.")
    if server is None:
        if draft.meant_for:
            raise Conflict(f"{draft.meant_for} has been deleted.")
    elif server.source != draft.source:
        raise Conflict(
            f"package.json: name {server} belongs to an MCP server from another source, {server.source_label}. "
            "Upgrade it from there, or give this package another name."
        )
    elif server.source_kind == SourceKind.HUB and not draft.meant_for:
        raise Conflict(f"There is already an MCP server {server}: edit that one, or choose another name.")
    elif draft.base and (
        conflicts := conflicting_changes(draft.base.definition, draft.package().definition, server.definition)
    ):
        since = server.revisions.filter(number__gt=draft.base.number)
        definition = definition_to_apply(draft, server)
        editors = " and ".join(sorted(set(since.values_list("made_by", flat=True))))
        theirs, own = ("; ".join(map(str, each)) for each in (conflicts, changes(server.definition, definition)))
        raise Conflict(
            f"Since this edit was begun, {editors} changed {theirs}. "
            f"It would now change {own}: if you want that, make the edit again."
        )
    return server


def _read(draft: Draft) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if draft.source_kind == SourceKind.GIT:
        asked = GitSource(draft.git_url, draft.git_ref, draft.git_folder)
        package, source = read_git_package(asked, default_egress())
        fields = _git_fields(source)
    elif draft.archive is not None:
        package = read_archive(bytes(draft.archive))
    else:
        package = read_package(bytes(draft.package_json or b""), bytes(draft.kndl_json or b""))
    fields |= _package_fields(package)
    vars(draft).update(fields)
    server_to_upgrade(draft)
    return fields


def _begin_hub_only(definition: Definition, base: Revision | None, actor: User) -> Draft:
    server = base.server if base else None
    slug = slugify(definition.display_name) or slugify(host_of(definition.url).replace(".", "-"))
    package = Package(server.pk if server else f"hub:{slug[:100]}", "", definition)
    return _begin(actor, server, source_kind=SourceKind.HUB, base=base, **_package_fields(package))


def _begin(actor: User, server: Server | None, **fields: Any) -> Draft:
    require(actor, Action.ADD_SERVER)
    if server:
        refuse_plugin_server(server)
    return draft_lifecycle.begin(Draft(reader=actor, meant_for=server.pk if server else "", **fields))


def _git_fields(source: GitSource) -> dict[str, Any]:
    return {"git_url": source.url, "git_ref": source.ref, "git_folder": source.folder}


def _package_fields(package: Package) -> dict[str, Any]:
    return {
        "state": Draft.State.READY,
        "name": package.name,
        "version": package.version,
        "commit": package.commit,
        "manifest": package.definition.as_manifest(),
        "icon_file": package.icon_file,
    }
