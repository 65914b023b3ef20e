from __future__ import annotations

import hashlib
from contextlib import suppress
from datetime import timedelta

from core import links
from core.changes import change
from core.jobs import enqueue, job
from core.notices import notify
from core.outbound import default_egress
from formats.git_source import GitSource
from formats.refusal import Refusal
from formats.urls.origins import origin_of
from packages import draft_lifecycle, drafts
from packages.catalogue import servers
from packages.git.reader import find_newer
from packages.icons.discovery import find_icon
from packages.models import Draft, Icon, Revision, Server, SourceKind

LOOK_FOR_UPGRADES_EVERY = timedelta(hours=1)


def _draft_source(draft_id: str) -> str:
    git_url = Draft.objects.filter(pk=draft_id).values_list("git_url", flat=True).first()
    return origin_of(git_url) if git_url else "uploads"


def _revision_origin(revision_id: int) -> str | None:
    return Revision.objects.filter(pk=revision_id).values_list("origin", flat=True).first()


def _git_host(server_id: str) -> str | None:
    git_url = Server.objects.filter(pk=server_id).values_list("git_url", flat=True).first()
    return origin_of(git_url) if git_url else None


@job("packages.read_draft", waits_for=_draft_source)
def read_draft(draft_id: str) -> None:
    drafts.read_draft(draft_id)


@job("packages.delete_expired_drafts", every=timedelta(minutes=10))
def delete_expired_drafts() -> None:
    draft_lifecycle.delete_expired(Draft)


@job("packages.fetch_icon", waits_for=_revision_origin)
def fetch_icon(revision_id: int) -> None:
    still_current = servers().filter(current=revision_id)
    if (server := still_current.first()) is None:
        return
    image = find_icon(server.definition, server.revision.package().icon_file, default_egress())
    with change():
        if not still_current.update(icon_sha256=hashlib.sha256(image.content).hexdigest() if image else ""):
            return
        Icon.objects.filter(server=server).delete()
        if image:
            Icon.objects.create(server=server, content=image.content, content_type=image.content_type)


@job("packages.look_for_upgrades", every=LOOK_FOR_UPGRADES_EVERY)
def look_for_upgrades() -> None:
    from_git = list(Server.objects.filter(source_kind=SourceKind.GIT).values_list("pk", flat=True))
    for position, server_id in enumerate(from_git):
        # Spread over the interval, for the sake of the git hosts and of people waiting for a worker.
        delay = LOOK_FOR_UPGRADES_EVERY * position / len(from_git)
        enqueue("packages.look_for_upgrade", server_id=server_id, delay=delay)


@job("packages.look_for_upgrade", waits_for=_git_host)
def look_for_upgrade(server_id: str) -> None:
    if (server := servers().filter(pk=server_id).first()) is None:
        return
    revision = server.revision
    source = GitSource(server.git_url, revision.git_ref, server.git_folder)
    # A host that is down says nothing about versions.
    with suppress(Refusal):
        newer = find_newer(source, revision.version, revision.commit, default_egress())
        ref, label = (newer.ref, newer.label) if newer else ("", "")
        with change():
            unchanged = Server.objects.filter(current=revision).exclude(newer_ref=ref, newer_label=label)
            if unchanged.update(newer_ref=ref, newer_label=label) and newer and not server.newer_label:
                notify(f"An Upgrade of {revision.display_name} is available: {label}.", links.server(server_id))
