"""Looks in git for newer versions of packages. A find is only noted: a confirmed Draft applies it."""

from __future__ import annotations

from contextlib import suppress
from datetime import timedelta

from core import links
from core.changes import change
from core.jobs import enqueue
from core.notices import notify
from core.outbound import default_egress
from formats.git_source import GitSource
from formats.refusal import Refusal
from packages.catalogue import servers
from packages.git.reader import find_newer
from packages.models import Server, SourceKind

LOOK_EVERY = timedelta(hours=1)


def queue_look(server: Server) -> None:
    if server.source_kind != SourceKind.GIT:
        raise Refusal(f"It came from {server.source_label}, not from git, so there is nowhere to look.")
    enqueue("packages.look_for_upgrade", server_id=server.pk)


def queue_all_looks() -> None:
    from_git = list(Server.objects.filter(source_kind=SourceKind.GIT).values_list("pk", flat=True))
    for position, server_id in enumerate(from_git):
        # Spread over the interval, for the sake of the git hosts and of people waiting for a worker.
        delay = LOOK_EVERY * position / len(from_git)
        enqueue("packages.look_for_upgrade", server_id=server_id, delay=delay)


def note_newer_version(server_id: str) -> None:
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
