"""The background jobs for packages: reading Drafts, fetching icons, and looking for newer versions."""

from __future__ import annotations

from datetime import timedelta

from core.jobs import job
from formats.urls.origins import origin_of
from packages import draft_lifecycle, drafts, newer_versions
from packages.hosted.drafts import read_hosted_draft
from packages.hosted.locks import delete_unused_locks
from packages.icons.storing import fetch_and_store_icon
from packages.models import Draft, Revision, Server


def _draft_source(draft_id: str) -> str:
    draft = Draft.objects.filter(pk=draft_id).only("git_url", "manifest", "reader").first()
    if draft and draft.is_hosted:
        # Resolving can take minutes, so one person's Drafts must not keep another's waiting.
        return f"the runner, for {draft.reader_id}"
    url = draft and (draft.git_url or draft.url)
    return origin_of(url) if url else "uploads"


def _revision_origin(revision_id: int) -> str | None:
    return Revision.objects.filter(pk=revision_id).values_list("origin", flat=True).first()


def _version_source(server_id: str) -> str:
    git_url = Server.objects.filter(pk=server_id).values_list("git_url", flat=True).first()
    return origin_of(git_url) if git_url else "the runner"


@job("packages.read_draft", waits_for=_draft_source)
def read_draft(draft_id: str) -> None:
    if hosted := draft_lifecycle.unread(Draft, draft_id).filter(manifest__mcp__has_key="program").first():
        read_hosted_draft(hosted)
    else:
        drafts.read_draft(draft_id)


@job("packages.delete_expired_drafts", every=timedelta(minutes=10))
def delete_expired_drafts() -> None:
    draft_lifecycle.delete_expired(Draft)
    delete_unused_locks()


@job("packages.fetch_icon", waits_for=_revision_origin)
def fetch_icon(revision_id: int) -> None:
    fetch_and_store_icon(revision_id)


@job("packages.look_for_upgrades", every=newer_versions.LOOK_EVERY)
def look_for_upgrades() -> None:
    newer_versions.queue_all_looks()


@job("packages.look_for_upgrade", waits_for=_version_source)
def look_for_upgrade(server_id: str) -> None:
    newer_versions.note_newer_version(server_id)
