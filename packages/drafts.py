"""Begins and reads Drafts of MCP servers. installations.upgrades previews and confirms them."""

from __future__ import annotations

from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from core.changes import change
from core.outbound import default_egress
from formats.archives.reader import read_archive
from formats.git_source import GitSource, parse_git_source
from formats.manifests.definition import Definition, Package
from formats.manifests.ids import hub_only_id
from formats.manifests.reader import parse_manifest, read_package
from formats.paths import icon_path
from formats.refusal import Conflict, Refusal
from formats.snippets.reader import ReadServer
from packages import draft_lifecycle
from packages.catalogue import definition_to_apply, refuse_plugin_server
from packages.differences import changes
from packages.draft_lifecycle import IS_REQUEST
from packages.edits import conflicting_changes
from packages.git.reader import read_git_package
from packages.models import Draft, Revision, Server, SourceKind
from packages.new_servers import fields_with_a_free_name
from packages.plugin_repos import lacks_a_manifest, plugins_in
from packages.probing.findings import Verdict
from packages.probing.probe import probe_url
from packages.probing.proposals import propose
from workspaces.models import User
from workspaces.permissions import Action, require

_ICON_NOT_SENT = (
    "Its icon, {path}, is left out, because only package.json and kndl.json are sent from a folder. "
    "To have it, add the package from git or as an archive, or give the icon as an https:// URL."
)
_NOT_A_PACKAGE = (
    "A package is a package.json and a kndl.json that describe a remote server. "
    "If this repo has a server's source code instead, paste the URL or the snippet that its README gives."
)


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
    return begin_draft(actor, server, source_kind=SourceKind.UPLOAD, archive=archive)


def draft_from_folder(package_json: bytes, kndl_json: bytes, *, server: Server | None = None, actor: User) -> Draft:
    files = {"package_json": package_json, "kndl_json": kndl_json}
    return begin_draft(actor, server, source_kind=SourceKind.UPLOAD, entered_as=Draft.EnteredAs.FOLDER, **files)


def draft_from_git(url: str, ref: str = "", folder: str = "", *, server: Server | None = None, actor: User) -> Draft:
    return begin_draft(actor, server, source_kind=SourceKind.GIT, **_git_fields(parse_git_source(url, ref, folder)))


def draft_from_manifest(
    manifest: object, *, server: Server | None = None, base_id: int | None = None, actor: User
) -> Draft:
    """Makes a Hub-only server, or edits one. `base_id` is the id of the Revision shown, if not the current one."""
    base = edit_base(server, base_id, is_hosted=False)
    return _begin_hub_only(parse_manifest(manifest, edited=base.definition if base else None), base, actor)


def edit_base(server: Server | None, base_id: int | None, *, is_hosted: bool) -> Revision | None:
    """The Revision that an edit begins from, or None for a new server. Refuses an edit that the server can't have."""
    if server is None:
        return None
    if server.source_kind != SourceKind.HUB:
        raise Refusal(f"{server} is a package, which stays as it was read: only an Upgrade changes it.")
    if is_hosted != bool(server.definition.program):
        kind, other = ("remote", "hosted") if is_hosted else ("hosted", "remote")
        raise Conflict(
            f"{server} is a {kind} server, and can't become a {other} one: "
            f"add the {other} one under another name, or delete {server} first."
        )
    if base := server.revisions.filter(pk=base_id or server.revision.pk).first():
        return base
    raise Conflict(f"{server} was deleted and added again since you began to edit it: start from the new one.")


def draft_from_pasted(pasted: ReadServer, *, probe: bool, actor: User, **fields: Any) -> Draft:
    """With `probe`, a name that is taken gets a number, and a job probes a server that names no credential."""
    definition = pasted.definition
    fields |= package_fields(Package(hub_only_id(definition), "", definition))
    fields |= {"source_kind": SourceKind.HUB, "notes": pasted.notes, "is_name_proposed": not pasted.is_named}
    if probe and definition.has_no_credential:
        fields["state"] = Draft.State.READING
    elif probe:
        fields |= fields_with_a_free_name(definition, pasted.notes)
    return begin_draft(actor, None, **fields)


@change()
def replace_draft(earlier: Draft, made: list[Draft]) -> None:
    """Drops a Draft that its reader went back from. A new one of the same URL or package keeps its publisher."""
    for draft in made:
        if draft.manifest and earlier.publisher_of(draft.definition):
            Draft.objects.filter(pk=draft.pk).update(**earlier.publication)
    draft_lifecycle.discard(earlier, actor=earlier.reader)


def draft_from_revision(revision: Revision, *, actor: User) -> Draft:
    """A Draft that takes a server back to an earlier Revision, as an Upgrade like any other."""
    server = revision.server
    base = server.revision if server.source_kind == SourceKind.HUB else None
    fields = package_fields(revision.package())
    return begin_draft(actor, server, **server.source, git_ref=revision.git_ref, base=base, **fields)


def read_draft(draft_id: UUID | str) -> None:
    if draft := draft_lifecycle.unread(Draft, draft_id).first():
        with draft_lifecycle.reading(draft):
            if draft.source_kind == SourceKind.HUB:
                _probe(draft)
            else:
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


def _probe(draft: Draft) -> None:
    asked, is_bare_url = draft.package().definition, draft.entered_as == Draft.EnteredAs.URL
    found = probe_url(asked, is_bare_url=is_bare_url, asker=draft.reader)
    if found.verdict is Verdict.GIT_REPO:
        repo = _git_fields(parse_git_source(asked.url))
        _update(draft, source_kind=SourceKind.GIT, name="", manifest=None, notes=[], **repo)
        draft_lifecycle.mark_ready(draft, **_read(draft))
        return
    definition, notes = propose(asked, found, is_bare_url=is_bare_url, may_rename=draft.is_name_proposed)
    fields = fields_with_a_free_name(definition, [*notes, *draft.notes])
    draft_lifecycle.mark_ready(draft, **fields, finding=found.verdict, published_url=draft.publisher and definition.url)


def _read(draft: Draft) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if draft.source_kind == SourceKind.GIT:
        package, source = _read_git(draft)
        fields = _git_fields(source)
    elif draft.archive is not None:
        package = read_archive(bytes(draft.archive))
    else:
        package = read_package(bytes(draft.package_json or b""), bytes(draft.kndl_json or b""))
        if path := icon_path(package.definition.icon):
            fields["notes"] = [_ICON_NOT_SENT.format(path=path)]
    fields |= package_fields(package)
    vars(draft).update(fields)
    server_to_upgrade(draft)
    return fields


def _read_git(draft: Draft) -> tuple[Package, GitSource]:
    asked = GitSource(draft.git_url, draft.git_ref, draft.git_folder)
    try:
        return read_git_package(asked, default_egress())
    except Refusal as refusal:
        if lacks_a_manifest(refusal) and not draft.meant_for:
            kind = plugins_in(asked, default_egress())
            note = f"This repo is {kind}, not a package: add it to a Workspace's plugins." if kind else _NOT_A_PACKAGE
            _update(draft, holds_plugins=bool(kind), notes=[note])
        raise


def _update(draft: Draft, **fields: Any) -> None:
    """Stores what is known of a Draft that is still being read, and may yet be refused."""
    vars(draft).update(fields)
    draft_lifecycle.unread(Draft, draft.pk).update(**fields)


def publisher_notes(server: Server | None, edited: Definition) -> list[str]:
    if not server or not server.publisher_label or server.publisher_of(edited):
        return []
    what = "package" if edited.program else "URL"
    return [f"The MCP Registry does not list this {what}, so the server will no longer show a publisher."]


def _begin_hub_only(definition: Definition, base: Revision | None, actor: User) -> Draft:
    server = base.server if base else None
    fields = package_fields(Package(server.pk if server else hub_only_id(definition), "", definition))
    fields["notes"] = publisher_notes(server, definition)
    return begin_draft(actor, server, source_kind=SourceKind.HUB, base=base, **fields)


def begin_draft(actor: User, server: Server | None, **fields: Any) -> Draft:
    require(actor, Action.ADD_SERVER)
    if server:
        refuse_plugin_server(server)
    return draft_lifecycle.begin(Draft(reader=actor, meant_for=server.pk if server else "", **fields))


def _git_fields(source: GitSource) -> dict[str, Any]:
    return {"git_url": source.url, "git_ref": source.ref, "git_folder": source.folder}


def package_fields(package: Package) -> dict[str, Any]:
    return {
        "state": Draft.State.READY,
        "name": package.name,
        "version": package.version,
        "commit": package.commit,
        "manifest": package.definition.as_manifest(),
        "icon_file": package.icon_file,
    }
