"""The Hub's MCP servers, which every member may see."""

from __future__ import annotations

from django.db.models import Q, QuerySet

from core.jobs import enqueue
from core.refusal import NotFound
from core.text import quoted_line
from packages.models import Draft, IconFile, Revision, Server
from workspaces.models import User


class ServerIdConverter:
    """For URLs. A scoped name holds one slash."""

    regex = r"@[^/\x00]+/[^/\x00]+|[^@/\x00][^/\x00]*"

    def to_python(self, value: str) -> str:
        return value

    def to_url(self, value: str) -> str:
        return value


def servers(search: str = "") -> QuerySet[Server]:
    found = Server.objects.select_related("current", "added_by")
    for word in search.split()[:10]:
        named = Q(pk__icontains=word) | Q(current__display_name__icontains=word)
        found = found.filter(named | Q(current__origin__icontains=word))
    return found


def server_with_id(server_id: str) -> Server:
    server = servers().filter(pk=server_id).first()
    if server is None:
        raise NotFound(f"There is no MCP server {quoted_line(server_id, 220)}.", field="server")
    return server


def next_revision(draft: Draft, server: Server | None, *, actor: User) -> Revision:
    """The Revision that the Draft would make, not saved."""
    definition = draft.package().definition
    return Revision(
        server_id=draft.name,
        number=server.revision.number + 1 if server else 1,
        version=draft.version,
        git_ref=draft.git_ref,
        commit=draft.commit,
        manifest=draft.manifest,
        display_name=definition.display_name,
        origin=definition.origin,
        made_by=str(actor),
    )


def save_revision(draft: Draft, server: Server | None, *, actor: User) -> Server:
    """One step of confirming a Draft, which also checks the right to, clears values and writes the log."""
    revision = next_revision(draft, server, actor=actor)
    if server is None:
        source = {"source_kind": draft.source_kind, "git_url": draft.git_url, "git_folder": draft.git_folder}
        server = Server.objects.create(id=draft.name, added_by=draft.reader, **source)
    revision.save()
    if draft.icon_file:
        IconFile.objects.create(revision=revision, content=draft.icon_file)
    server.current, server.newer_ref, server.newer_label = revision, "", ""
    server.save(update_fields=["current", "newer_ref", "newer_label"])
    enqueue("packages.fetch_icon", revision_id=revision.pk)
    return server
